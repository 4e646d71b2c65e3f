"""How a value is written: in the form and the layout that the source has, with every other byte as it was."""

from decimal import Decimal

import pytest

from store.fix.edits import CannotEditError
from tests.support.value_edits import check, patches, resource, write

ABSENT = {"absent": True}


def rule(port, **more):
    return {"port": port, "note": "", "self": None, **more}


def rules(*ports):
    return {"value": [rule(it) if isinstance(it, int) else it for it in ports], "blocks": True}


def was(*ports):
    return {"was": rules(*ports)["value"]}


NOTED = {"value": "b"}
UNSET = {"action": "unset"}
EDITS = [
    # Constants.
    (
        resource("n = «1→0.1000000000000000000000000000000001»"),
        "n",
        {"value": Decimal("0.1000000000000000000000000000000001")},
    ),
    (resource("n = «-1→12345678901234567890123»"), "n", {"value": 12345678901234567890123}),
    (resource("n = «1→2»"), "n", {"value": "2", "was": "1"}),
    (resource('n = «1→"02"»'), "n", {"value": "02", "was": "1"}),
    (resource(r'n = "«a→$${b} %%{c} \"\\\n»"'), "n", {"value": '${b} %{c} "\\\n'}),
    # Attributes, and their alignment.
    (resource("a«  →    »= 1   # One.", 'bb« →   »= 222 # Two.«→\n  note = "b"»'), "note", NOTED),
    (resource("a = 1", 'bb = 2«→\n  note = "b"»'), "note", NOTED),
    (resource('a«    → »= 1«\n  note = "a" # Why.→»'), "note", UNSET),
    (resource("a = 1", '«\n  note = "a"\n→»', "b {}").replace("  «", "«"), "note", UNSET),
    (resource('«→note = "b"\n\n  »lifecycle {}'), "note", NOTED),
    ('resource "x" "a" {«→\n  note = "b"\n»}', "note", NOTED),
    ('resource "x" "a" {« a = 1 →\n  a    = 1\n  note = "b"\n»}\n', "note", NOTED),
    ('resource "x" "a" {« a = 1 →»}\n', "a", UNSET),
    ('resource "x" "a" {\n\tm = {\n\t\t"a" = 1«→\n\t\t"b" = "b"»\n\t}\n}\n', 'm["b"]', NOTED),
    (resource("m = {", '  a« →     »= 1,«→\n    "k/8" = "b",»', "}"), 'm["k/8"]', NOTED),
    (resource("m = { a = 1«, b = 2→» }"), 'm["b"]', {"value": ABSENT}),
    (resource('a = 1«→\n  m = { k = "b" }»'), 'm["k"]', NOTED),
    (resource("«old   =→newer =» y.b.id", "other = 1"), "old", {"action": "move", "target": "newer"}),
    (resource('«a = "v"\n  b = ""→b = "v"»'), "a", {"action": "move", "target": "b"}),
    (resource("m = { «a→b» = y.b.id }"), 'm["a"]', {"action": "move", "target": 'm["b"]'}),
    # Lists and sets.
    (resource('l = ["c", "a"«→, "b"»]'), "l", {"value": ["a", "b", "c"], "was": ["a", "c"]}),
    (resource('l = [«"a", →»"b", "c"«→, "d"»]'), "l", {"value": ["b", "c", "d"], "was": ["a", "b", "c"]}),
    (resource('l = ["a"«, "b", "c"→»]'), "l", {"value": ["a"]}),
    (resource('l = [«→"z", »"a"]'), "l", {"value": ["z", "a"]}),
    (
        resource("l = [", '  "a", # One.«\n    "b", # Two.→»', '  "c"«→,\n    "d"»', "]"),
        "l",
        {"value": ["a", "c", "d"]},
    ),
    (resource('l = [«y.b.id, "k"→"k", y.b.id»]'), "l", {"value": ["k", "id"], "was": ["id", "k"]}),
    (resource('l = [y.b.id, "«K→k»"]'), "l", {"value": ["id", "k"], "was": ["K", "id"]}),
    (resource('l = concat(["a"], ["«B→b»"])'), "l", {"value": ["a", "b"]}),
    (resource('l = «["a"]→[]»'), "l", {"value": []}),
    # Nested blocks.
    (resource("r {", "  port = 1", "}", "r {", "  port = «2→3»", "}"), "r[1].port", {"value": 3}),
    (resource("a = 1«→\n\n  r {\n    s {\n      n = 3\n    }\n  }»"), "r[0].s[0].n", {"value": 3}),
    (resource("timeouts {", '  create = "«a→b»"', "}"), "timeouts.create", NOTED),
    (resource("r {", "  port = 1", "}«→\n\n  r {\n    port = 2\n  }»", "", "lifecycle {}"), "r", rules(1, 2) | was(1)),
    (resource("«→r {\n    port = 1\n  }\n\n  »r {", "  port = 2", "}"), "r", rules(1, 2) | was(2)),
    (resource("«r {\n    port = 2\n  }\n\n  →»r {", "  port = y.b.port", "}"), "r", rules(1) | was(1, 2)),
    (
        resource("r {", '  port = 2«→\n    note = "n"»', "}", "r {", "  port = 1", "}"),
        "r",
        rules(1, rule(2, note="n")) | was(1, 2),
    ),
    (resource("r { port = «1→2» }", "r { port = «2→1» }"), "r", rules(2, 1) | was(1, 2)),
    (resource("a = 1«\n\n  r {}\n\n  r {}→»"), "r", UNSET),
    (resource("a = 1«→\n  r = [{ port = 1 }]»"), "r", {"value": [{"port": 1}]}),
    (
        resource('dynamic "r" {', "  for_each = [1, «2→3»]", "  content {", "    port = r.value", "  }", "}"),
        "r",
        rules(1, 3) | was(1, 2),
    ),
    (
        resource('dynamic "r" {', "  for_each = [1«, 2→»]", "  content {", "    port = r.value", "  }", "}"),
        "r",
        rules(1) | was(1, 2),
    ),
    (
        resource(
            'dynamic "r" {',
            "  for_each = [1]",
            "  content {",
            "    port = r.value",
            "  }",
            "}«→\n\n  r {\n    port = 2\n  }»",
        ),
        "r",
        rules(1, 2) | was(1),
    ),
    # Templates and documents.
    (resource('n = "${y.b.id}-«DB→db»"'), "n", {"value": "id-db", "was": "id-DB"}),
    ('locals {\n  p = "«App→app»"\n}\n' + resource('n = "${local.p}-db"'), "n", {"value": "app-db"}),
    (resource('n = "«${y.a.id}→new»:${y.b.id}"'), "n", {"value": "new:two", "was": "one:two"}),
    (
        resource('n = jsonencode({ a = y.b.id, t = «"2h"→7200» })'),
        "n",
        {"value": '{"a":"i","t":7200}', "was": '{"a":"i","t":"2h"}'},
    ),
    (resource("n = yamlencode({ a = [1«→, 2»] })"), "n", {"value": "a:\n- 1\n- 2\n"}),
    (resource('n = base64encode("«a→b»")'), "n", {"value": "Yg=="}),
    (resource('n = «jsonencode({ a = 1 })→"{\\"a\\": 1}"»'), "n", {"value": '{"a": 1}', "was": '{"a":1}'}),
    (
        resource(
            "n = <<-EOT",
            "  {",
            '    "arn": "${y.b.arn}/«a→b»",',
            '    "l": [1]«→,\n      "new": "$${x}"»',
            "  }",
            "EOT",
        ),
        "n",
        {"value": '{"arn":"r/b","l":[1],"new":"${x}"}', "was": '{"arn":"r/a","l":[1]}'},
    ),
    (
        {"main.tf": resource('n = file("p.json")'), "p.json": '{\n  "a": "${x}"«,\n  "b": 2→»\n}\n'},
        "n",
        {"value": '{"a":"${x}"}', "was": '{"a":"${x}","b":2}'},
    ),
]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["lf", "bom-crlf"])
@pytest.mark.parametrize(("marked", "path", "options"), EDITS)
def test_only_the_value_changes(tmp_path, marked, path, options, start, newline):
    files = marked if isinstance(marked, dict) else {"main.tf": marked}
    if "\n" in files["main.tf"].partition("«")[0]:
        files = {name: start * (name == "main.tf") + text.replace("\n", newline) for name, text in files.items()}
    check(tmp_path, files, path, **options)


@pytest.mark.parametrize(
    ("lines", "old", "new"),
    [
        (["n = <<-EOT", "  a ${y.b.id}", "", "    «b→c $${d}»", "EOT"], "a i\n\n  b\n", "a i\n\n  c ${d}\n"),
        (["n = <<-EOT", "  ${y.b.id}", "  «b→c»", "EOT"], "i\nb\n", "i\nc\n"),
        (["n = «→chomp(»<<-EOT", "  a", "EOT«→\n  )»"], "a\n", "a"),
        (["n = trimspace(<<-EOT", "  «a→b»", "EOT", ")"], "a", "b"),
        (['n = «<<-EOT\n    a\n  EOT→"EOT\\n"»'], "a\n", "EOT\n"),
    ],
)
def test_a_heredoc_stays_one_if_it_can_hold_the_text(tmp_path, lines, old, new):
    check(tmp_path, resource(*lines), "n", new, was=old)


def test_a_documents_very_text_is_the_second_way(tmp_path):
    marked = resource("n = <<-EOT", '  {"a":« 1→2»}', "EOT")
    check(tmp_path, marked, "n", '{"a":2}\n', was='{"a": 1}\n', rank=1)


def test_a_block_for_one_instance_is_dynamic(tmp_path):
    block = 'dynamic "r" {\n    for_each = count.index == 1 ? [1] : []\n    content {\n      port = 1\n    }\n  }'
    check(tmp_path, resource(f"count = 2«→\n\n  {block}»"), "r", address="x.a[1]", **rules(1))


def test_a_dynamic_block_over_what_is_not_known_is_declined(tmp_path):
    write(tmp_path, {"main.tf": resource('dynamic "r" {', "  for_each = y.b.l", "  content {}", "}")})
    with pytest.raises(CannotEditError, match=r'dynamic "r".*main\.tf:1'):
        patches(tmp_path, "r[0].port", 1)
