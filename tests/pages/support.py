"""Someone at a browser, and the stories that they look at."""

import re

from tests.support.files import state

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}


def drifted(wire, found=MOVED, wanted=V1):
    wire.deploy(wanted)
    return wire.plan(found, wanted, stored=wanted, check="true")["findings"][0]["id"]


def silently_drifted(wire):
    coded, edited = {"a": {"tags": {"Team": "coded"}}}, {"a": {"tags": {"Team": "edited"}}}
    wire.deploy(coded)
    return wire.plan(edited, edited, stored=coded, written=coded)["findings"][0]["id"]


def applied(wire, serial, before, after, **query):
    """Play a pipeline's plan, apply and replan, with the state in the daemon. Return the apply's ID."""
    query |= {"config": str(serial)}
    planned = wire.plan(before, after, **query)
    wire.run(state(serial, after))
    run = wire.apply(planned, **{name: it for name, it in query.items() if name != "config"})
    wire.plan(after, after, **query)
    return run["id"]


class Visitor:
    def __init__(self, page, site):
        self.page, self.site = page, site

    def sign_in(self, token):
        self.page.context.clear_cookies()
        reply = self.page.request.post(f"{self.site.url}/ui/sign-in", form={"token": token}, max_redirects=0)
        assert reply.status == 303
        return self

    def open(self, path, status=200):
        assert self.page.goto(f"{self.site.url}/ui/{path}").status == status, self.reads()
        return self.reads()

    def reads(self, selector="main"):
        return " ".join(" ".join(self.page.locator(selector).all_inner_texts()).split())

    def texts(self, selector):
        return [" ".join(it.split()) for it in self.page.locator(selector).all_inner_texts()]

    def follow(self, name, role="link"):
        name = name if isinstance(name, re.Pattern) else re.compile(re.escape(name).replace("/", r"\/") + "$")
        with self.page.expect_navigation():
            self.page.locator("main").get_by_role(role, name=name).first.click()
        return self.reads()

    def press(self, name):
        return self.follow(name, "button")

    def enter(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        return self.reads()

    def problem_beside(self, label):
        """Return what the field holds, and what the page says is wrong with it."""
        field = self.page.get_by_label(label, exact=True)
        assert field.get_attribute("aria-invalid") == "true", self.reads()
        return field.input_value(), self.reads("#" + field.get_attribute("aria-describedby"))
