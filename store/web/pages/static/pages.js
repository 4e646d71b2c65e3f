// Every page works without this. It adds the theme switch, the copy button and the live feed.
"use strict";

const MAX_LIVE_ROWS = 500;
const RETRY_MS = 3000;
const BREATH_MS = 250;
const root = document.documentElement;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

root.classList.add("scripted");
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
}

async function copy(id) {
  const source = document.getElementById(id);
  const status = document.getElementById(`${id}-status`);
  try {
    await navigator.clipboard.writeText(source.textContent);
    status.textContent = "Copied.";
  } catch {
    // There is no clipboard API over plain HTTP.
    source.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(source);
    status.textContent = "Selected: press Ctrl+C.";
  }
}

async function follow(body) {
  const url = new URL(body.dataset.live, location);
  const status = document.getElementById("live-status");
  const isPaused = () => document.querySelector("[data-pause]").ariaPressed === "true";
  status.textContent = "Live";
  for (;;) {
    await sleep(BREATH_MS);
    if (isPaused() || document.hidden) continue;
    const reply = await fetch(url).catch(() => null);
    if (reply?.redirected) return location.reload();
    if (isPaused()) continue;
    status.textContent = reply?.ok ? "Live" : "Reconnecting…";
    if (!reply?.ok) {
      await sleep(RETRY_MS);
      continue;
    }
    // The rows come escaped from the same templates as the page.
    body.insertAdjacentHTML("afterbegin", await reply.text());
    url.searchParams.set("after", reply.headers.get("Driftlog-Next"));
    if (body.rows.length) document.querySelector(".empty")?.remove();
    if (body.rows.length > MAX_LIVE_ROWS) trim(body);
  }
}

// The next page must begin with the rows that are dropped here.
function trim(body) {
  while (body.rows.length > MAX_LIVE_ROWS) body.deleteRow(-1);
  const next = document.querySelector("a[rel=next]");
  const url = new URL(next.href);
  url.searchParams.set("after", body.rows[MAX_LIVE_ROWS - 1].dataset.position);
  Object.assign(next, { href: url, hidden: false });
}

function pause(button) {
  const paused = button.ariaPressed !== "true";
  button.ariaPressed = String(paused);
  document.getElementById("live-status").textContent = paused ? "Paused" : "Live";
}

addEventListener("click", ({ target }) => {
  if (target.matches("[data-theme-switch]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target.dataset.copy);
  if (target.matches("[data-pause]")) pause(target);
});
addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-live]").forEach(follow));
