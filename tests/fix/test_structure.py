"""The patches that add or replace blocks, as text and as real Terraform and OpenTofu plan them."""

import json
import subprocess
from pathlib import Path

import pytest

from store.contract.findings import Finding, Remedy
from store.fix.edits import CannotEditError, edited_files
from store.fix.source import Source
from store.fix.structure import structural_patches

THING = "terraform_data.a"
HEAD = 'resource "terraform_data" "a" '
TWINS = (
    HEAD + '{\n  input = 1\n}\n\nresource "terraform_data" "b" {\n  depends_on = [terraform_data.a]\n}\n\n'
    'output "id" {\n  value = "${terraform_data.a.id}!"\n}\n'
)


def patches(folder, action, address=THING, *, other=None, first=(), **fields):
    remedy = Remedy(action=action, address=address, **fields)
    about = {"id": "f", "stack": "s", "address": address, "path": remedy.path, "cause": "", "status": "open"}
    finding = Finding(**about, source=other, remedies=[*first, remedy])
    return list(structural_patches(Source(folder, [], (), Path(".terraform")), finding, remedy))


def configure(folder, text):
    (folder / "main.tf").write_bytes(text.encode())


def edited(*chosen):
    [content] = edited_files(edit for patch in chosen for edit in patch.edits).values()
    return content.decode()


def run(folder, tool, *arguments):
    done = subprocess.run([tool, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def planned(folder, tool="terraform"):
    run(folder, tool, "plan", "-out=plan")
    changes = json.loads(run(folder, tool, "show", "-json", "plan"))["resource_changes"]
    return {it["address"]: it["change"]["actions"] for it in changes if it["change"]["actions"] != ["no-op"]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", "{\n  lifecycle {\n    ignore_changes = [\n      input,\n    ]\n  }\n}"),
        (
            "{\n\tx = 1 # why\n} # end\n",
            "{\n\tx = 1 # why\n\n\tlifecycle {\n\t\tignore_changes = [\n\t\t\tinput,\n\t\t]\n\t}\n} # end\n",
        ),
        (
            "{\n  lifecycle { prevent_destroy = true }\n}\n",
            "{\n  lifecycle {\n    prevent_destroy = true\n\n    ignore_changes = [\n      input,\n    ]\n  }\n}\n",
        ),
        ("{\n  lifecycle { ignore_changes = [x] }\n}\n", "{\n  lifecycle { ignore_changes = [input, x] }\n}\n"),
        ("{\n  lifecycle { ignore_changes = [] }\n}\n", "{\n  lifecycle { ignore_changes = [input,] }\n}\n"),
        (
            "{\n  lifecycle {\n    ignore_changes = [\n      x # why\n    ]\n  }\n}\n",
            "{\n  lifecycle {\n    ignore_changes = [\n      input,\n      x # why\n    ]\n  }\n}\n",
        ),
    ],
)
def test_ignore_changes_joins_what_is_there(tmp_path, before, after, newline):
    configure(tmp_path, f"# Why.\n{HEAD}{before}".replace("\n", newline))
    [patch] = patches(tmp_path, "ignore", path="input")
    assert edited(patch) == f"# Why.\n{HEAD}{after}".replace("\n", newline)
    assert "hides input" in patch.summary


def test_two_paths_share_one_lifecycle_block(tmp_path):
    configure(tmp_path, HEAD + "{\n  input = { a = 1 }\n}\n")
    run(tmp_path, "terraform", "apply", "-auto-approve")
    configure(tmp_path, HEAD + "{\n  input = { a = 2 }\n  triggers_replace = 2\n}\n")
    both = (patches(tmp_path, "ignore", path=path)[0] for path in ('input["a"]', "triggers_replace"))
    configure(tmp_path, edited(*both))
    assert planned(tmp_path) == {}


@pytest.mark.parametrize("ignored", ["all", "[input]", "[input.a]", '["input"]'])
def test_what_is_ignored_is_not_ignored_again(tmp_path, ignored):
    configure(tmp_path, HEAD + f"{{\n  lifecycle {{ ignore_changes = {ignored} }}\n}}\n")
    with pytest.raises(CannotEditError, match="already covers"):
        patches(tmp_path, "ignore", path='input["a"]')


@pytest.mark.parametrize("tool", ["terraform", "tofu"])
def test_one_of_two_owners_is_forgotten_and_not_destroyed(tmp_path, tool):
    configure(tmp_path, TWINS)
    run(tmp_path, tool, "apply", "-auto-approve")
    [patch] = patches(tmp_path, "forget", other="terraform_data.b")
    configure(tmp_path, text := edited(patch))
    assert '"${terraform_data.b.id}!"' in text
    assert planned(tmp_path, tool) == {THING: ["forget"]}


def test_both_owners_cannot_be_forgotten(tmp_path):
    configure(tmp_path, HEAD + '{}\nresource "terraform_data" "b" {}\n')
    [one] = patches(tmp_path, "forget", other="terraform_data.b")
    [other] = patches(tmp_path, "forget", "terraform_data.b", other=THING)
    with pytest.raises(CannotEditError, match="overlap"):
        edited(one, other)


def test_only_opentofu_is_offered_a_removed_block_without_a_lifecycle(tmp_path):
    (tmp_path / "main.tofu").write_text(HEAD + "{}\n")
    assert ["destroy = false" in edited(it) for it in patches(tmp_path, "forget")] == [True, False]


@pytest.mark.parametrize(
    ("address", "fields", "reason"),
    [
        (THING, {}, "main.tf:6 refers to terraform_data.a"),
        (THING + "[0]", {}, "every instance"),
        (THING, {"first": [Remedy(action="manual")]}, "by hand first"),
        (THING + " in stack other", {}, "another stack"),
    ],
)
def test_a_resource_is_not_forgotten_where_that_would_lose_something(tmp_path, address, fields, reason):
    configure(tmp_path, TWINS)
    with pytest.raises(CannotEditError, match=reason):
        patches(tmp_path, "forget", address, **fields)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_an_import_block_goes_above_the_comment_of_its_resource(tmp_path, bom):
    configure(tmp_path, f"{bom}# Why.\n{HEAD}{{}}\n")
    configure(tmp_path, text := edited(*patches(tmp_path, "import", value="a${b}")))
    assert text == f'{bom}import {{\n  to = {THING}\n  id = "a$${{b}}"\n}}\n\n# Why.\n{HEAD}{{}}\n'
    assert planned(tmp_path) == {}


@pytest.mark.parametrize(
    ("expression", "kept"),
    [("uuid()", ""), ('"${lower("A")} at ${local.now}"', 'lower("A")'), ('formatdate("YYYY", timestamp())', "")],
)
def test_a_volatile_value_becomes_the_literal_that_it_is(tmp_path, expression, kept):
    configure(tmp_path, f"locals {{\n  now = timestamp()\n}}\n{HEAD}{{\n  input = {{ at = {expression} }}\n}}\n")
    run(tmp_path, "terraform", "apply", "-auto-approve")
    [resource] = json.loads((tmp_path / "terraform.tfstate").read_text())["resources"]
    present = resource["instances"][0]["attributes"]["input"]["value"]["at"]
    patch = patches(tmp_path, "stabilise", path='input["at"]', value=present)[0]
    configure(tmp_path, text := edited(patch))
    assert kept in text and not patch.needs_apply
    assert planned(tmp_path) == {}


def test_a_volatile_value_that_is_not_known_settles_after_one_apply(tmp_path):
    configure(tmp_path, HEAD + '{\n  input = "at ${timestamp()}"\n}\n')
    [patch] = patches(tmp_path, "stabilise", path="input")
    configure(tmp_path, edited(patch))
    run(tmp_path, "terraform", "apply", "-auto-approve")
    assert patch.needs_apply and planned(tmp_path) == {}


def test_instances_are_not_given_one_uuid(tmp_path):
    configure(tmp_path, HEAD + "{\n  count = 2\n  input = uuid()\n}\n")
    with pytest.raises(CannotEditError, match="each its own"):
        patches(tmp_path, "stabilise", THING + "[0]", path="input")


def test_a_hash_follows_its_random_password(tmp_path):
    configure(tmp_path, HEAD + "{\n  input = bcrypt(random_password.db.result)\n}\n")
    [patch] = patches(tmp_path, "stabilise", path="input")
    assert patch.needs_apply and "input = random_password.db.bcrypt_hash\n" in edited(patch)


@pytest.mark.parametrize(("call", "reason"), [("bcrypt(var.password)", "new password"), ("uuid()", "secret")])
def test_a_secret_is_not_frozen(tmp_path, call, reason):
    configure(tmp_path, HEAD + f"{{\n  input = {call}\n}}\n")
    with pytest.raises(CannotEditError, match=reason):
        patches(tmp_path, "stabilise", path="input")


def test_a_map_is_moved_and_encoded(tmp_path):
    configure(tmp_path, HEAD + '{\n  input = {\n    plain = { a = "x" } # why\n  }\n}\n')
    configure(tmp_path, text := edited(*patches(tmp_path, "encode", path="input.plain", target="input.data")))
    assert "# why" in text
    assert '"eA=="' in run(tmp_path, "terraform", "plan")
    with pytest.raises(CannotEditError, match="not written out"):
        patches(tmp_path, "encode", path="input.plain", target="input.data")


def test_a_provider_is_edited_only_if_it_has_one_block(tmp_path):
    configure(tmp_path, 'provider "x" {}\nprovider "y" {}\nprovider "y" { alias = "b" }\n')
    source = Source(tmp_path, [], (), Path(".terraform"))
    assert source.block("provider.x")[1].labels == ["x"]
    with pytest.raises(CannotEditError, match="several blocks"):
        source.block("provider.y")
