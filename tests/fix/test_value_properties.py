"""Whatever the value, its edit changes only its own bytes, and reads back as that value."""

import subprocess
from decimal import Decimal

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from store.fix.source import Module, Source
from store.fix.tracing.modules import ModuleInstance
from store.fix.tracing.terms import plain
from store.values.codec import parse_value
from store.values.equality import same
from tests.support.value_edits import edited, patches, write

PIECES = ["$", "%", "{", "}", "${", "%{", "$${", '"', "\\", "\n", "\r", "\t", " ", "#", "//", "é", "😀", "\0", "\u2028"]
PIECES += ["a", "n", "for", "null", "EOT", "~", "=", ","]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | st.text(max_size=4)
numbers = st.integers() | st.decimals(allow_nan=False, allow_infinity=False, places=30)
values = st.recursive(
    texts | numbers | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts | st.sampled_from("abc"), inner, max_size=4),
    max_leaves=8,
)
FORMS = [
    '"old"',
    '"${local.p}-x"',
    "[]",
    '["a", 1, true]',
    '[\n    "a", # One.\n    1,\n    { a = 1 }\n  ]',
    '{ a = 1, b = "a", c = [1] }',
    '{\n    a  = 1 # One.\n    b  = { a = "a" }\n    cc = null\n  }',
    "merge({ a = 1 }, { b = 2 })",
    'concat(["a"], [1])',
    "<<-EOT\n    a ${local.p}\n    b\n  EOT",
    "<<EOT\na\nEOT",
]
HEAD = '# Café.\nlocals {\n  p = "a"\n}\n\nresource "x" "a" {\n  before = 1 # Stays.\n\n  v = '
TAIL = "\n\n  after = local.p\n}"


def read(folder):
    root = ModuleInstance(Source(folder, [], (), folder / ".terraform"), Module(folder))
    return plain(root.block(("resource", "x", "a"), None))["v"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(FORMS), values, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]))
def test_an_edit_changes_only_its_own_bytes_and_reads_back(tmp_path, form, value, newline, start):
    head, form, tail = (it.replace("\n", newline) for it in (start + HEAD, form, TAIL))
    write(tmp_path, {"main.tf": head + form + tail})
    if same(old := read(tmp_path), value):
        return
    results = []
    for text in [edited(tmp_path, it)["main.tf"] for it in patches(tmp_path, "v", value, was=old)]:
        assert text.startswith(head)
        assert text.endswith(tail)
        assert newline == "\n" or text.count("\n") == text.count("\r\n")
        write(tmp_path, {"main.tf": text})
        results.append(read(tmp_path))
    # The first way may take a list for a set. The plan refutes that, and the next way keeps the order.
    assert any(same(it, value) for it in results[:2])


def test_the_tool_reads_back_what_is_written_and_finds_it_formatted(tmp_path, tool):
    pairs = [one + other for one in PIECES for other in PIECES]
    nasty = [
        pairs,
        dict.fromkeys(pairs[::7], 1),
        [Decimal("1e-40"), -(10**40), Decimal("0.1234567890123456789012345678901"), None, {"a": {"b": [1], "cc": 2}}],
        {"a": 2, "longer": "b", "for": [], "c": [1, {"x": 1, "yy": 2}]},
        *("$$${a", "%%%{", "$a-x", "a $a\n  ${b} %{c}\n\n\\n\n", "a a\nb", " a\n b\n", "a\r\n"),
    ]
    expected, texts = {}, []
    for number, (form, value) in enumerate((form, value) for form in FORMS for value in nasty):
        if value is pairs and form != FORMS[0]:
            continue
        write(tmp_path, {"main.tf": HEAD + form + TAIL})
        text = edited(tmp_path, patches(tmp_path, "v", value, was=read(tmp_path))[0])["main.tf"]
        texts.append(f'output "o{number}" {{\n  value = {text.removeprefix(HEAD).removesuffix(TAIL)}\n}}\n')
        expected[f"o{number}"] = value
    write(tmp_path, {"main.tf": 'locals {\n  p = "a"\n}\n' + "".join(texts)})
    for arguments in (["fmt", "-check", "-diff"], ["apply", "-auto-approve"], ["output", "-json"]):
        done = subprocess.run([tool, *arguments], cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
    found = {name: it["value"] for name, it in parse_value(done.stdout).items()}
    assert {name: it for name, it in found.items() if not same(it, expected[name])} == {}
    assert found.keys() == expected.keys()
