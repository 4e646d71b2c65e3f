"""However a file was saved, its reader gives what it gives for the clean one, or names the fault."""

import json

import pytest

from store.drift.offline import Files, caveats
from store.errors import UnreadableError
from store.terraform.instance import read_instance
from store.terraform.plan import read_plan
from store.terraform.schema import Schemas, read_schemas
from store.terraform.state import read_state_copy
from store.terraform.stream import read_apply
from store.values.codec import parse_value
from tests.support.files import case_file, plan


def plan_content(body):
    read = read_plan(body)
    changes = [(it.address, it.change.old(), it.change.new()) for it in read.changes]
    return changes, read.mode, read.targeted, parse_value(read.configuration)


def state_content(body):
    state = read_state_copy(body)[1]
    return state.serial, [read_instance(it.who, bytes(it.body), Schemas()) for it in state.pieces]


FILES = {
    "05-plan.json": plan_content,
    "03-apply.jsonl": read_apply,
    "04-state.tfstate": state_content,
    "schema.json": read_schemas,
}


def text_of(name):
    return case_file(f"late-computed/{name}").decode().replace("lab_", "lâb_").replace("serial-", "№")


def indented(text):
    documents = text.splitlines() if "@level" in text else [text]
    return "".join(json.dumps(json.loads(it), indent=2) + "\n" for it in documents)


def wrapper_output(text):
    copy = text.replace("\n", "%0A")
    return f"{text}::debug::stdout: {copy}\n::debug::exitcode: 0\n\n::set-output name=stdout::{copy}\n"


def wrapped(text):
    return "[command]/opt/bin/terraform-bin show -json\n" + wrapper_output(text)


def crlf(text):
    return text.replace("\n", "\r\n")


FORMS = {
    "crlf": lambda text: crlf(text).encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "indented": lambda text: indented(text).encode(),
    "indented in PowerShell": lambda text: crlf(indented(text)).encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "wrapped in PowerShell": lambda text: crlf(wrapped(text)).encode("utf-8-sig"),
    "wrapped, first line cut": lambda text: crlf(wrapper_output(text) + "\n\n").encode(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("form", FORMS)
def test_the_form_makes_no_difference(name, form):
    read, text = FILES[name], text_of(name)
    assert read(FORMS[form](text)) == read(text.encode())


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("â".encode(), "â".encode("cp1252"), "(?i)utf-8"), (b"}\n", b",}\n", "trailing comma")]
)
def test_a_damaged_message_is_not_passed_over(old, new, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_apply(text_of("03-apply.jsonl").encode().replace(old, new, 1))


def test_a_stream_that_is_cut_anywhere_is_still_read():
    body = text_of("03-apply.jsonl").encode()
    start, end = body.index(b"\n", body.index(b"apply_start")), body.index(b"\n", body.index(b"apply_complete"))
    assert {read_apply(body[:at] + b"\r\n").status for at in range(start, end)} == {"interrupted"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"version":4,"serial":"7"}', r"got `str` - at `\$.serial`"),
        (b'{"version":3,"serial":7,"modules":[]}', "only format 4"),
    ],
)
def test_a_damaged_state_says_where(body, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_state_copy(body)


@pytest.mark.parametrize(("given", "differ"), [("5", False), ("6", True)])
def test_a_variable_from_the_environment_is_the_same_variable(given, differ):
    plans = (read_plan(plan({}, {"a": {}}, variables={"size": it})) for it in (5, given))
    assert ("variables differ" in " ".join(caveats(Files(*plans)))) == differ
