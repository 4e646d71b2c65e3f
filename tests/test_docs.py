"""The manual names every route, event type, setting, cause, verdict and command, and its links lead somewhere."""

import re
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from store.cli import COMMANDS
from store.drift.causes import Cause
from store.drift.verdicts import Verdict
from store.events.envelope import TYPES
from store.settings import setting_names
from store.web.app import ROUTES
from store.web.openapi import template

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))


def spans(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def rows(page, heading=None):
    """The cells of each table row on a page, or in one of its sections."""
    text = prose(ROOT / "docs" / page)
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]


def first_column(page, heading=None):
    return {name for row in rows(page, heading) for name in spans(row[0])}


def test_the_api_page_lists_exactly_the_routes():
    listed = set()
    for row in rows("api.md", "HTTP API"):
        methods, waiting = [], []
        for word in " ".join(re.findall(r"`([^`]+)`", row[0])).split():
            if word.startswith("/"):
                methods, waiting = waiting or methods, []
                listed |= {(method, word) for method in methods}
            else:
                waiting.append(word)
    assert listed == {(route.method, template(route)) for route in ROUTES}


def test_the_events_page_lists_exactly_the_types():
    assert first_column("api.md", "Events") == set(TYPES)


def test_the_settings_page_leads_to_every_setting():
    """A table's row links to the page that has its keys."""
    explained = {
        name: row for row in rows("operations.md", "Settings") for name in (it.strip("[]") for it in spans(row[0]))
    }
    missing = []
    for setting in setting_names():
        table, *keys = setting.split(".")
        links = re.findall(r"\]\(([\w.-]+)", " ".join(explained.get(table, ())))
        text = "".join((ROOT / "docs" / page).read_text() for page in links)
        is_named = not keys or re.search(rf"`{keys[-1]}`|^{keys[-1]} = |\.{keys[-1]}]]", text, re.M)
        if table not in explained or not is_named:
            missing.append(setting)
    assert missing == []


@pytest.mark.parametrize(("heading", "names"), [("Causes", Cause), ("Verdicts", Verdict)])
def test_every_cause_and_verdict_has_a_row(heading, names):
    assert set(get_args(names)) - first_column("causes.md", heading) == set()


def test_every_command_is_in_the_manual():
    text = "".join(page.read_text() for page in PAGES)
    assert {name for name in COMMANDS if f"driftlog {name}" not in text} - first_column("pipeline.md") == set()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"](docs/{page.name})" not in readme] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_no_page_has_two_headings_with_one_anchor():
    assert [(page.name, it) for page in PAGES for it, count in Counter(anchors(page)).items() if count > 1] == []


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in (ROOT / "README.md", *PAGES):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_code_and_examples_name_only_pages_that_exist():
    sources = [*ROOT.glob("examples/*.*"), *(it for top in ("store", "fuzz") for it in ROOT.glob(f"{top}/**/*.py"))]
    named = {name for source in sources for name in re.findall(r"\bdocs/([\w-]+\.md)", source.read_text())}
    assert named
    assert named - {page.name for page in PAGES} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_in_the_repository_exist(page):
    """The architecture page names paths from `store/`, or from the folder in a table's heading."""
    missing = []
    for block in prose(page).split("\n\n"):
        table = re.match(r"\| in `([\w/]+)` \|", block)
        folders = [ROOT, ROOT / (table[1] if table else "store")]
        for name in spans(block):
            is_rooted = re.fullmatch(r"(store|tests|migrations|benchmarks|examples|fuzz|\.ci)/[\w./-]*", name)
            is_relative = page.name == "architecture.md" and re.fullmatch(r"\w[\w/]*(/|\.py)", name)
            if (is_rooted or is_relative) and not any((folder / name).exists() for folder in folders):
                missing.append(name)
    assert missing == []
