"""Where a value is edited: at the one literal that feeds it and nothing else, or else nearer to the attribute."""

import json

import pytest

from store.fix.edits import CannotEditError
from tests.support.value_edits import check, patches, resource, write

TTL = 'variable "ttl" {\n  default = "1h"\n}\n' + resource("ttl = var.ttl")
BOTH = 'for_each = toset(["a", "b"])'
ONE = {"address": 'x.a["b"]'}


def local(*lines):
    return "locals {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def each(items, *lines):
    return local(f"m = {items}") + resource("for_each = local.m", "", *lines)


@pytest.mark.parametrize(
    "marked",
    [
        resource('ttl = "«1h→2h»" # Why.'),
        local('a = "«1h→2h»"', "b = local.a") + resource("ttl = (local.b)"),
        local('m = { a = ["0", "«1h→2h»"], b = 1 }') + resource('ttl = local.m["a"][1]', "o   = local.m.b"),
        local('a = "«1H→2h»"') + resource("ttl = lower(trimspace(tostring(local.a)))"),
        local('a = "«1h→2h»"') + resource('ttl = "${local.a}"'),
        local("big = 2 > 1 && !false") + resource('ttl = local.big ? "«1h→2h»" : "0"'),
        local('m = { a = 1«→, ttl = "2h"» }') + resource('ttl = lookup(local.m, "ttl", "1h")'),
        local('a = «null→"2h"»') + resource('ttl = coalesce(local.a, "1h")'),
        local('a = "1h"') + resource('ttl = «local.a→"2h"»') + resource("ttl = local.a", name="b"),
        local('a = "1h"') + resource('ttl = «local.a→"2h"»', 'o   = format("%s", local.a)'),
        local('a = "1h"') + resource('ttl = «local.a→"2h"»') + 'output "a" {\n  value = local.a\n}\n',
        local("a = local.b", 'b = «local.a→"2h"»') + resource("ttl = local.a"),
        resource('ttl = «y.b.ttl→"2h"»'),
        TTL.replace("1h", "«1h→2h»"),
        {"main.tf": TTL, "terraform.tfvars": 'ttl = "«3h→2h»"'},
        {"main.tf": TTL, "terraform.tfvars": 'ttl = "3h"\n', "a.auto.tfvars": 'ttl = "«4h→2h»"\n'},
        {"main.tf": TTL, "a.auto.tfvars": 'ttl = "3h"\n', "prod.tfvars": 'ttl = "«4h→2h»"\n'},
        {"main.tf": TTL, "prod.tfvars": 'a« =→   =» 1«→\nttl = "2h"\n»'},
        {"main.tf": TTL, "a.auto.tfvars.json": '{"o": "${\\/", "ttl": "«3h→2h»"}'},
        {"main.tf": resource('ttl = "1h"'), "override.tf": resource('ttl = "«3h→2h»"')},
        {"main.tf": resource('ttl = file("${path.module}/ttl")'), "ttl": "«1h→2h»"},
        {"main.tf": resource('ttl = jsondecode(file("a.json")).ttl'), "a.json": '{\n\t"ttl": "«1h→2h»"\n}\n'},
    ],
)
def test_a_value_is_followed_to_its_literal(tmp_path, marked):
    check(tmp_path, marked, "ttl", "2h")


@pytest.mark.parametrize(
    "marked",
    [
        each('{ a = "1h", b = "«1h→2h»" }', "ttl = each.value"),
        each('{ a = { t = "1h" }, b = { t = "«1h→2h»", o = 1 } }', "ttl = each.value.t", "o   = each.value.o"),
        each('{ a = "1h", b = "«1h→2h»" }', "ttl = local.m[each.key]"),
        each('{ a = {}, b = { o = 1«→, t = "2h"» } }', 'ttl = try(each.value.t, "1h")'),
        each('{ for it in [{ n = "a", t = "1h" }, { n = "b", t = "«1h→2h»" }] : it.n => it }', "ttl = each.value.t"),
        local('t = "1h"') + each('{ a = local.t, b = «local.t→"2h"» }', "ttl = each.value"),
        local('d = { t = "1h" }')
        + each('{ a = local.d, b = merge(local.d, { o = 1«→, t = "2h"» }) }', "ttl = each.value.t"),
        each('{ b = { t = "«1h→2h»", o = 1 } }', "ttl = each.value.t")
        + resource("for_each = local.m", "o        = each.value.o", name="b"),
        resource(BOTH, 'ttl      = «→each.key == "b" ? "2h" : »"1h"'),
        resource(BOTH, 'ttl      = «→each.key == "b" ? "2h" : »each.value'),
        resource("for_each = y.b", 'ttl      = «→each.key == "b" ? "2h" : »"1h"'),
        resource(BOTH + '«→\n\n  ttl = each.key == "b" ? "2h" : null»'),
        resource('for_each = toset(["b"])', 'ttl      = "«1h→2h»"'),
    ],
)
def test_one_instance_changes_and_the_others_do_not(tmp_path, marked):
    check(tmp_path, marked, "ttl", "2h", **ONE)


def test_count_is_followed_as_for_each_is(tmp_path):
    listed = local('l = ["1h", "«1h→2h»"]') + resource("count = length(local.l)", "ttl   = local.l[count.index]")
    check(tmp_path, listed, "ttl", "2h", address="x.a[1]")
    check(tmp_path, resource("count = 2", 'ttl   = «→count.index == 1 ? "2h" : »"1h"'), "ttl", "2h", address="x.a[1]")


def test_the_services_spelling_is_first_tried_for_every_instance(tmp_path):
    check(tmp_path, resource(BOTH, 'ttl      = "«1h→60m»"'), "ttl", "60m", adopts=False, **ONE)
    one = resource(BOTH, 'ttl      = «→each.key == "b" ? "60m" : »"1h"')
    check(tmp_path, one, "ttl", "60m", adopts=False, rank=1, **ONE)
    check(tmp_path, one, "ttl", "60m", adopts=False, planned=False, **ONE)


COMMON = local('t = { Env = "p" }') + resource("tags = local.t", name="b")


@pytest.mark.parametrize(
    ("marked", "options"),
    [
        (local('t = { Env = "p"«→, Own = "me"» }') + resource("tags = local.t"), {}),
        (COMMON + resource('tags = «local.t→merge(local.t, { Own = "me" })»'), {}),
        (COMMON + resource('tags = merge(local.t, { N = 1«→, Own = "me"» })'), {}),
        (COMMON + resource('tags = merge({ N = 1«→, Own = "me"» }, local.t)'), {}),
        (COMMON + resource('tags = merge(local.t, y.b.tags«→, { Own = "me" }»)'), {}),
        (resource('tags = merge({ Own = "a" }, { Own = "«b→me»" }, { N = 1 })'), {}),
        (resource('tags = «null→{ Own = "me" }»'), {}),
        (resource(BOTH, 'tags     = «→merge(»{ N = 1 }«→, each.key == "b" ? { Own = "me" } : {})»'), ONE),
        (resource(BOTH, 'tags     = { Own = «→each.key == "b" ? "me" : »"you" }'), ONE),
        (each('{ a = {}, b = «{}→{ t = { Own = "me" } }» }', "tags = try(each.value.t, {})"), ONE),
        ('variable "t" {}\n' + resource('tags = «var.t→merge(var.t, { Own = "me" })»'), {"was": {"absent": True}}),
    ],
)
def test_a_key_is_set_in_a_map_of_this_resource_alone(tmp_path, marked, options):
    check(tmp_path, marked, 'tags["Own"]', "me", **options)


@pytest.mark.parametrize(
    "marked",
    [
        resource('tags = merge({ «Env = "a", →»N = 1 }, «{ Env = "b" }→{}»)'),
        COMMON + resource('tags = «local.t→{ for key, value in local.t : key => value if key != "Env" }»'),
    ],
)
def test_a_key_is_taken_from_every_map_that_gives_it(tmp_path, marked):
    check(tmp_path, marked, 'tags["Env"]', action="unset")


NETWORK = "".join(f'variable "{name}" {{\n  default = {{}}\n}}\n' for name in ("tags", "a_tags", "b_tags", "per_zone"))
NETWORK += 'variable "size" {\n  default = 1\n}\n' + resource(
    "size = var.size", "kind = 1", "tags = merge(var.tags, var.a_tags)"
)
NETWORK += resource(BOTH, "tags = merge(var.tags, var.b_tags, lookup(var.per_zone, each.key, {}))", name="b")


def downloaded(*lines):
    listed = {"Modules": [{"Key": "n", "Source": "a/b/c", "Dir": ".terraform/modules/n"}]}
    call = 'module "n" {\n  source = "a/b/c"\n\n' + "".join(f"  {it}\n" for it in lines) + "}\n"
    return {
        "main.tf": call,
        ".terraform/modules/modules.json": json.dumps(listed),
        ".terraform/modules/n/main.tf": NETWORK,
    }


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a", 'tags« →   »= { N = 1 }«→\n  a_tags = { Own = "me" }»'),
        ("a", 'tags« →   »= { Own = "you" }«→\n  a_tags = { Own = "me" }»'),
        ("a", 'a_tags = { N = 1«→, Own = "me"» }'),
        ("a", 'a_tags = «y.b.tags→merge(y.b.tags, { Own = "me" })»'),
        ('b["b"]', 'b_tags« →   »= {}«→\n  per_zone = { b = { Own = "me" } }»'),
    ],
)
def test_a_downloaded_module_gets_the_value_through_its_narrowest_input(tmp_path, name, line):
    check(tmp_path, downloaded(line), 'tags["Own"]', "me", address=f"module.n.x.{name}")


def test_what_no_input_sets_is_declined_with_the_call(tmp_path):
    write(tmp_path, downloaded())
    with pytest.raises(CannotEditError, match=r"never edited.*module\.n at main\.tf:1"):
        patches(tmp_path, "kind", 2, address="module.n.x.a")


@pytest.mark.parametrize(
    ("calls", "address"),
    [
        ('module "m" {\n  source = "./m"\n  ttl    = "«1h→2h»"\n}\n', "module.m"),
        ('module "m" {\n  source = "./m"«→\n\n  ttl = "2h"»\n}\nmodule "o" {\n  source = "./m"\n}\n', "module.m"),
        (
            'module "m" {\n  source   = "./m"\n  for_each = { a = 1, b = "«1h→2h»" }\n  ttl      = each.value\n}\n',
            'module.m["b"]',
        ),
        (
            'module "m" {\n  source = "./m"\n  count  = 2«→\n\n  ttl = count.index == 0 ? "2h" : "1h"»\n}\n',
            "module.m[0]",
        ),
    ],
)
def test_a_local_module_gets_the_value_from_its_call(tmp_path, calls, address):
    check(tmp_path, {"main.tf": calls, "m/main.tf": TTL}, "ttl", "2h", address=f"{address}.x.a")


def test_a_local_modules_own_literal_is_edited_only_if_it_has_one_call(tmp_path):
    call = 'module "m" {\n  source = "./m"\n}\n'
    check(tmp_path, {"main.tf": call, "m/main.tf": resource("n = «1→2»")}, "n", 2, address="module.m.x.a")
    write(tmp_path, {"other.tf": call.replace('"m"', '"o"')})
    with pytest.raises(CannotEditError, match=r"changing something else.*m/main\.tf:1"):
        patches(tmp_path, "n", 2, address="module.m.x.a", planned=False)


@pytest.mark.parametrize(
    ("text", "value", "options", "reason"),
    [
        (TTL, "2h", {"given": ["ttl"]}, "var.ttl, which -var or TF_VAR_ttl gives"),
        (resource('ttl = templatefile("${path.module}/t.tpl", {})'), "2h", {}, "t.tpl, through templatefile"),
        (resource('ttl = yamldecode(templatefile("t.yaml", {})).ttl'), "2h", {}, "t.yaml"),
        (resource('ttl = yamldecode(file("t.yaml")).ttl'), "2h", {}, "t.yaml, through file"),
        (TTL, {"sensitive": True, "fingerprint": "00"}, {}, "secret"),
        (TTL, "1h", {}, "already gives"),
    ],
)
def test_what_no_edit_reaches_is_declined_with_the_reason(tmp_path, text, value, options, reason):
    write(tmp_path, {"main.tf": text, "t.yaml": "ttl: 1h\n"})
    with pytest.raises(CannotEditError, match=reason):
        patches(tmp_path, "ttl", value, **options)


def test_the_summary_says_where_and_what_is_lost_but_not_the_value(tmp_path):
    patch = check(tmp_path, "\n" + resource('ttl = «y.b.ttl→"2h"»'), "ttl", "2h")
    assert patch.summary.startswith("Set x.a.ttl, at main.tf:3. A constant replaces an expression")
    assert "2h" not in patch.summary


def test_a_chain_past_the_limit_is_edited_within_it(tmp_path):
    chain = local(*(f"a{at} = local.a{at + 1}" for at in range(2000)), "a2000 = 1")
    write(tmp_path, {"main.tf": chain + resource("n = local.a0")})
    assert [edit.replacement for edit in patches(tmp_path, "n", 2)[0].edits] == [b"2"]
