import pytest

from store.errors import UnreadableError
from store.terraform import hcl
from store.terraform.source_reader import read_file

SOURCE = """\
# Größe
resource "lab_thing" größe {
  名前 = "é" # trailing
  text = <<-T
    # ${lab_thing.été.id}
    }
    ${uuid()}
  T
  tags = ({ Näme = var.a, "quoted" : 1e6 })
  rule {}
}"""


def local(expression):
    return read_file("main.tf", f"locals {{\n  x = {expression}\n}}\n".encode())["local.x"]


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_byte_ranges_index_the_file_as_it_is_saved(mark, line_end):
    source = (mark + SOURCE.replace("\n", line_end)).encode()
    (block,) = hcl.blocks(hcl.parse(source), "resource")
    name, text, tags, rule = hcl.contents(block.body)
    bare, quoted = hcl.object_members(tags.value)

    def written(syntax):
        assert source[hcl.span(syntax)].decode() == hcl.text(syntax)
        return hcl.text(syntax).replace(line_end, "\n")

    assert (block.labels, name.name, bare.name, quoted.name) == (["lab_thing", "größe"], "名前", "Näme", None)
    assert written(block.syntax) == SOURCE.partition("\n")[2]
    assert [written(it) for it in (name.syntax, bare.value, quoted.value)] == ['名前 = "é"', "var.a", "1e6"]
    assert written(text.value) == SOURCE[SOURCE.index("<<") : SOURCE.index("\n  tags")]
    assert (written(rule.syntax), hcl.line(rule.syntax), hcl.contents(rule.body)) == ("rule {}", 10, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_names_outside_ascii_and_a_heredoc(encoding, line_end):
    members = read_file("main.tf", SOURCE.replace("\n", line_end).encode(encoding))["lab_thing.größe"].members
    assert list(members) == ["名前", "text", "tags", "rule"]
    assert (members["text"].references, members["text"].calls) == (["lab_thing.été.id"], {"uuid": 7})


@pytest.mark.parametrize(
    ("expression", "references"),
    [
        ("-var.a.b * local.c.d + !a_b.c[0].e", ["a_b.c.e", "local.c.d", "var.a.b"]),
        ("((var.a).b).c", ["var.a.b.c"]),
        ("(1 + var.a).b", ["var.a"]),
        ("f(var.a).b", ["var.a"]),
        ("(var /* why */ .a\n  .b)", ["var.a.b"]),
        ("[for var in var.list : var.id]", ["var.list"]),
        ("[[for s in var.l : s.id], s.id]", ["s.id", "var.l"]),
        ("var.a * 1e6 + 2E-3 + a_b.c-1e5.id", ["a_b.c-1e5.id", "var.a"]),
        ("a_b.c[ * ].id", ["a_b.c.id"]),
        ("var.a # \0", ["var.a"]),
        ("[for s in var.l : {\n  a = s\n  (var.k) = 1\n  -1 = 2\n}]", ["var.k", "var.l"]),
        ("(" * 5000 + "var.a" + ")" * 5000, ["var.a"]),
        ("var.a" + " + 1" * 5000, ["var.a"]),
    ],
    ids=lambda it: str(it)[:30],
)
def test_references(expression, references):
    assert local(expression).references == references


@pytest.mark.parametrize(
    "expression",
    [
        '"hunter2',
        "hunter2 +",
        "<<T\nhunter2",
        "[" * 5000,
        "{ a = " * 5000 + "1" + " }" * 5000,
        '"${' * 5000 + "1" + '}"' * 5000,
        "".join(f"[for v{n} in var.l : " for n in range(101)) + "1" + "]" * 101,
    ],
    ids=lambda it: it[:12],
)
def test_a_syntax_error_or_extreme_nesting_is_refused_without_quoting_the_source(expression):
    with pytest.raises(UnreadableError) as refusal:
        local(expression)
    assert "hunter2" not in str(refusal.value)


def test_a_json_string_that_is_no_template_costs_only_itself():
    declared = read_file("main.tf.json", rb'{"locals": {"bad": "${var.", "good": "\"\\\n${f(var.a)}"}}')
    assert declared["local.bad"].partial
    assert (declared["local.good"].references, declared["local.good"].calls) == (["var.a"], {"f": 1})


@pytest.mark.parametrize("source", [b"", b"# Nothing yet."])
def test_a_file_may_declare_nothing(source):
    assert read_file("main.tf", source) == {}
