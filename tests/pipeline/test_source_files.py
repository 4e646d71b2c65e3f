import json

import msgspec
import pytest

from store.drift.findings import Diagnosis
from store.drift.remedies import ProposedRemedy, say
from store.drift.upstream.source_facts import is_ignored, volatile_calls, with_source
from store.pipeline.source import files as source_files
from store.pipeline.source.files import read_source
from store.terraform.configuration import Configuration
from store.values.model import UNKNOWN
from store.values.paths import parse_path
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher

MAIN = """\
locals {
  settings = {
    name  = "hunter2-${lab_thing.a["hunter2"].name}"
    stamp = formatdate("hunter2", timestamp())
    fixed = { hunter2 = 424242 }
  }
  quoted = { "hunter2" = var.x["hunter2"] } # hunter2
}
resource "lab_thing" "b" {
  name = local.settings.name
  tags = {
    When = local.settings.stamp
  }
  dynamic "rule" {
    for_each = lab_thing.a
    iterator = it
    content {
      port = it.value.port
      note = uuid()
    }
  }
  lifecycle {
    ignore_changes = [
      size, # by the autoscaler
      tags["Owner"],
    ]
  }
}
"""


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return read_source(tmp_path)

    return read


def calls(facts, address, path):
    return [(it.function, it.location, *it.route) for it in volatile_calls(facts, address, parse_path(path))]


def test_no_literal_is_kept(read):
    sent = msgspec.json.encode(read({"main.tf": MAIN})).decode()
    assert "lab_thing.a.name" in sent
    assert "hunter2" not in sent
    assert "424242" not in sent


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read({"main.tf": "\ufeff" + MAIN.replace("\n", "\r\n").rstrip()}) == read({"main.tf": MAIN})


@pytest.mark.parametrize(
    ("path", "line"), [("", 9), ("unset", 9), ("name", 10), ('tags["When"]', 12), ("rule", 14), ("rule[1].port", 18)]
)
def test_an_attribute_is_located_at_the_nearest_thing_written(read, path, line):
    assert read({"main.tf": MAIN}).location('lab_thing.b["x.y"]', parse_path(path)) == f"main.tf:{line}"


def test_a_call_bears_only_on_the_members_that_use_it(read):
    facts = read({"main.tf": MAIN})
    assert calls(facts, "lab_thing.b", "tags") == [("timestamp", "main.tf:4", "local.settings.stamp")]
    assert calls(facts, "lab_thing.b", "rule[0].note") == [("uuid", "main.tf:19")]
    for path in ("name", 'tags["Other"]', "rule[0].port"):
        assert calls(facts, "lab_thing.b", path) == []


def test_a_dynamic_block_refers_to_its_collection_and_not_its_iterator(read):
    assert read({"main.tf": MAIN}).dynamic_references("lab_thing.b", ("rule", 0, "port")) == ["lab_thing.a"]


@pytest.mark.parametrize(
    ("expression", "references"),
    [
        ("a_b.c[*].id", ["a_b.c.id"]),
        ("a_b.c.*.id", ["a_b.c.id"]),
        ("a_b.c.0.id", ["a_b.c.id"]),
        ("a_b.c[var.i].rule[0].port", ["a_b.c.rule", "var.i"]),
        ('data.a_b.c["k"].id', ["data.a_b.c.id"]),
        ("[for k, s in a_b.c : s.id if s.on == var.on]", ["a_b.c", "var.on"]),
        ("var.a ? one(module.m[0].out).id : -local.n", ["local.n", "module.m.out", "var.a"]),
        ('"%{ for s in var.l }${s.id}%{ endfor } $${not.this}"', ["var.l"]),
        (
            '<<-T\n ${f("}", a_b.c.id)} $${not.this}\n %{~ for s in var.l ~}${s.id}%{ endfor }\n T',
            ["a_b.c.id", "var.l"],
        ),
        ("{ (var.k) = 1, b = provider::p::f(var.v) }", ["var.k", "var.v"]),
        ('"timestamp() var.x"', []),
    ],
)
def test_references(read, expression, references):
    facts = read({"main.tf": f"locals {{\n  x = {expression}\n}}\n"})
    assert facts.local_references((), ("local", "x")) == references


def test_json_tofu_and_override_files(read):
    resource = {"name": "${local.id}", "size": 1, "lifecycle": {"ignore_changes": ["size"]}}
    facts = read(
        {
            "main.tf.json": json.dumps({"resource": {"lab_thing": {"b": resource}}}, indent=1),
            "id.tf": "locals { id = timestamp() }",
            "id.tofu": "locals {\n id = <<T\ntext\n${uuid()}\nT\n}",
            "a_override.tf": 'resource "lab_thing" "b" {\n size = 2\n}',
        }
    )
    assert calls(facts, "lab_thing.b", "name") == [("uuid", "id.tofu:4", "local.id")]
    assert facts.location("lab_thing.b", ("name",)) == "main.tf.json:5"
    assert facts.location("lab_thing.b", ("size",)) == "a_override.tf:2"
    assert facts.ignored("lab_thing.b") == [("size",)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bad.tf", 'resource "a" {{{'),
        ("bad.tf.json", '{"resource": '),
        ("deep.tf.json", "[" * 100_000),
        ("deep.tf", "locals {\n x = " + "{ a = " * 60 + "var.x" + " }" * 60 + "\n}"),
        ("long.tf", "locals {\n x = var." + "a" * 2000 + "\n}"),
        ("large.tf", "#" * (source_files.MAX_FILE_BYTES + 1)),
    ],
    ids=lambda text: text[:12],
)
def test_a_file_that_cannot_be_read_costs_only_itself(read, name, text):
    facts = read({"main.tf": MAIN, name: text, ".terraform/modules/modules.json": "{"})
    assert facts.unread == [name]
    assert facts.location("lab_thing.b", ()) == "main.tf:9"


def test_no_file_is_begun_once_the_time_is_up(read, monkeypatch):
    monkeypatch.setattr(source_files, "MAX_SECONDS", 0)
    assert read({"main.tf": MAIN}).unread == ["main.tf"]


@pytest.mark.parametrize(
    ("path", "before", "after", "ignored"),
    [
        ("size", 1, 2, True),
        ("name", "a", "b", False),
        ('tags["Owner"]', "a", "b", True),
        ("tags", None, {"Owner": "a"}, True),
        ("tags", None, {"Owner": "a", "Other": "b"}, False),
        ("", {"size": 1}, None, False),
    ],
)
def test_ignore_changes_covers_only_what_it_names(read, path, before, after, ignored):
    found = Diagnosis("lab_thing.b", path, "changed-outside", before, after, (), ())
    assert is_ignored(found, read({"main.tf": MAIN})) is ignored


CALLER = """\
module "own" {
  source = "./own"
}
"""
OWN = """\
module "net" {
  source = "acme/net/lab"
  label  = "a"
  size   = 3
}
"""
NET = """\
locals {
  names = { full = "${var.prefix}-${var.label}", other = var.size }
}
module "inner" {
  source = "./inner"
  title  = local.names.full
}
"""
INNER = """\
resource "lab_thing" "b" {
  name  = var.title
  fixed = "x"
  stamp = timestamp()
}
"""
DOWNLOADED = 'module.own.module.net["k"].module.inner.lab_thing.b'


@pytest.fixture(params=[".terraform", "../work/data"])
def with_download(request, tmp_path):
    data, root = request.param, tmp_path / "root"
    folders = {"own": "own", "own.net": f"{data}/modules/own.net", "own.net.inner": f"{data}/modules/own.net/inner"}
    files = {f"{place}/main.tf": text for place, text in zip(folders.values(), (OWN, NET, INNER), strict=True)}
    manifest = json.dumps({"Modules": [{"Key": key, "Dir": place} for key, place in folders.items()]})
    for name, text in {"main.tf": CALLER, f"{data}/modules/modules.json": manifest, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    def located(path, *remedies, cause="normalization"):
        (found,) = with_source(
            [Diagnosis(DOWNLOADED, path, cause, "A", UNKNOWN, (), remedies)], read_source(root, data)
        )
        redactor = Redactor(b"key", SecretMatcher())
        return found.location, redactor.text(found.explanation) + redactor.text(found.fix), found.remedies

    return located


def test_a_finding_in_a_downloaded_module_names_the_input_of_the_users_call(with_download):
    location, fix, (remedy, traced) = with_download("name", ProposedRemedy("set", DOWNLOADED, "name", "A"))
    assert location == "own/main.tf:3"
    assert fix == (
        f"{DOWNLOADED} is in a downloaded module, which you cannot edit. "
        'Set the input label or prefix of module.own.module.net (own/main.tf:3) so that name comes out as "A".'
    )
    assert (remedy.action, remedy.address, remedy.path) == ("manual", "module.own.module.net", "label")
    assert (traced.action, traced.value, traced.note) == ("set", "A", ())


@pytest.mark.parametrize("action", ["set", "unset", "move", "ignore", "forget"])
def test_no_edit_of_a_downloaded_module_is_advised(with_download, action):
    location, fix, remedies = with_download(
        "fixed", ProposedRemedy(action, DOWNLOADED, "fixed", "A"), say("apply", "Apply.")
    )
    assert location == "own/main.tf:1"
    # A value stays as data, because `driftlog fix` may trace it to an input of the call.
    traced = [action] if action in ("set", "unset") else []
    assert [it.action for it in remedies] == ["manual", *traced, "apply"]
    assert "a copy of your own" in fix
    assert "lifecycle" not in fix


def test_a_volatile_call_in_a_downloaded_module_is_not_located_there(with_download):
    _, text, _ = with_download("stamp", cause="volatile-value")
    assert "in the downloaded module that module.own.module.net (own/main.tf:1) calls" in text
    assert "modules/" not in text


ENABLED = {
    "main.tf": """
locals { on = lab_thing.a.name == "x" }
resource "lab_thing" "b" {
  enabled = var.argument
  lifecycle { enabled = local.on }
}
resource "lab_thing" "plain" { enabled = var.argument }
""",
    "call.tf.json": json.dumps({"module": {"m": {"source": "./m", "lifecycle": {"enabled": "${var.on}"}}}}),
}


def test_enabled_is_followed_as_count_is_and_an_argument_of_that_name_is_not(read):
    call = {"m": {"module": {"resources": [{"address": "lab_thing.c"}]}}}
    root = {"resources": [{"address": f"lab_thing.{name}"} for name in ("a", "b", "plain")], "module_calls": call}
    configuration = Configuration(msgspec.Raw(json.dumps({"root_module": root})), read(ENABLED))
    own, around = configuration.prerequisites("lab_thing.b"), configuration.prerequisites("module.m.lab_thing.c")
    assert ([(it.resource, it.route) for it in own.references], own.variables) == ([("lab_thing.a", ("local.on",))], [])
    assert around.variables == ["on"]
    addresses = ("lab_thing.b", "module.m.lab_thing.c", "lab_thing.plain")
    assert [configuration.is_conditional(it) for it in addresses] == [True, True, False]
