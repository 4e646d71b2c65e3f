"""Every name in a shipped provider file is in the real schema, since an entry with a wrong name never applies."""

from fnmatch import fnmatchcase

import pytest

from store.drift.providers.entries import read_provider_file
from store.drift.providers.knowledge import shipped
from store.drift.providers.patterns import ANY_DEPTH, Pattern
from tests.support import sensitive_attributes
from tests.support.providers import BUILT_IN, PINNED, resource_types

UNCHECKED_FILES = {"cloudflare.toml": "conda-forge's build of the cloudflare provider is too old to check against"}
# Names that the pinned build lacks, and that rest only on the entry's `source`. A type stands for all of its names.
NOT_IN_THE_PINNED_BUILD = {
    "github.toml": set(),
}
# The schema does not say what is inside these. A string may hold a document, whose members have paths too.
OPEN = ("map", "dynamic", "string")


def is_glob(name):
    return "*" in name or "?" in name


def has_path(tree, names, *, spelt_out=True):
    """Only a name that is spelt out leads into an open value. Otherwise any word at all would fit `**.word`."""
    if not names:
        return True
    if not isinstance(tree, dict):
        return spelt_out and tree in OPEN
    first, rest = names[0], names[1:]
    if first == ANY_DEPTH:
        return has_path(tree, rest) or any(has_path(it, names, spelt_out=False) for it in tree.values())
    return any(has_path(it, rest, spelt_out=first != "*") for name, it in tree.items() if fnmatchcase(name, first))


def types_fitting(pattern):
    prefix = pattern.type.removeprefix("data.").split("_")[0]
    for provider in (BUILT_IN, *PINNED):
        if fnmatchcase(provider, prefix):
            yield from (tree for name, tree in resource_types(provider).items() if pattern.fits_type(name))


def fits(tree, pattern):
    if has_path(tree, pattern.names):
        return True
    # In one named type, `**` may lead into a dynamic attribute, such as a manifest.
    return not is_glob(pattern.type) and pattern.names[0] == ANY_DEPTH and "dynamic" in tree.values()


def wrong_in(text, attributes=(), counterparts=()):
    """`attributes` are paths from the top of the resource. A counterpart may also lie beside the pattern's end."""
    pattern = Pattern.parse(text)

    def any_type_has(*paths):
        return any(fits(tree, pattern) and has_path(tree, it) for tree in types_fitting(pattern) for it in paths)

    if not any_type_has(()):
        yield text if any(True for _ in types_fitting(pattern)) else pattern.type
        return
    for path in (*attributes, *counterparts):
        names = Pattern.parse(f"{pattern.type}.{path}").names
        if not any_type_has(names, *([pattern.names[:-1] + names] if path in counterparts else [])):
            yield f"{pattern.type}.{path}"


def conditions(entry):
    return (*entry.when, *entry.when_set, *entry.when_unset)


def sides(*pairs):
    """The first's names and the second's, from `name` and `first's=second's`."""
    return [it.split("=")[0] for it in pairs], [it.split("=")[-1] for it in pairs]


def wrong_names(file):
    wrong = set()
    for entry in file.attribute:
        counterparts = [it for it in (entry.reads_back_in, entry.written_as) if it]
        for text in entry.patterns:
            wrong.update(wrong_in(text, conditions(entry), counterparts))
    for entry in file.attachment:
        of_child, of_parent = sides(*entry.same)
        wrong.update(wrong_in(entry.child, [*of_child, *entry.holds, *conditions(entry)]))
        wrong.update(wrong_in(entry.parent, [*of_parent, *filter(None, [entry.parent_key])]))
    for entry in file.conflict:
        for text, names in zip(entry.between, sides(*entry.same, *entry.overlap, *entry.prefix), strict=True):
            wrong.update(wrong_in(text, names))
    return wrong


@pytest.mark.parametrize("name", shipped().files)
def test_every_name_is_in_the_schema(name):
    if name in UNCHECKED_FILES:
        pytest.skip(UNCHECKED_FILES[name])
    wrong, excused = wrong_names(shipped().files[name]), NOT_IN_THE_PINNED_BUILD.get(name, set())
    faults = [f"{it} is not in the provider's schema" for it in sorted(wrong - excused)]
    faults += [f"{it} need not be in NOT_IN_THE_PINNED_BUILD" for it in sorted(excused - wrong)]
    if faults:
        pytest.fail("\n".join([f"{name}:", *faults]), pytrace=False)


def test_the_lists_of_sensitive_attributes_are_those_of_the_schemas():
    shipped_lines = sensitive_attributes.TARGET.read_text().splitlines()
    assert shipped_lines == sensitive_attributes.generated().splitlines(), "run `make sensitive-attributes`"


def wrong_in_entry(table, text):
    return wrong_names(read_provider_file("a.toml", f'[[{table}]]\n{text}\nexamples = [{{ expect = "no finding" }}]'))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("tls_cert_request", "tls_cert_requests"),
        ("tls_cert_request", "tsl_cert_request"),
        ("data.tls_certificate", "tls_certificate"),
        ("tls_*_cert", "tls_*_certs"),
        ("terraform_data.input.anything", "terraform_data.inputs.anything"),
        ("tls_cert_request.subject.common_name", "tls_cert_request.common_name"),
        ("data.tls_certificate.certificates.is_ca", "data.tls_certificate.certificates.ca"),
        ("tls_*.*_pem", "tls_*.*_der"),
        ("tls_*.**.common_name", "tls_*.**.uncommon_name"),
        ("tls_*.*.common_name", "tls_*.*.uncommon_name"),
        ("terraform_data.**.anything", "terraform_*.**.anything"),
        ('random_id.keepers["any/key"]', 'random_id.byte_length["any/key"]'),
    ],
)
def test_a_wrong_match_is_refused(right, wrong):
    assert wrong_in_entry("attribute", f"match = ['{right}', '{wrong}']\ncompare = 'verbatim'") == {wrong}


@pytest.mark.parametrize(
    ("table", "text", "wrong"),
    [
        (
            "attribute",
            """match = "random_id.hex"
            when = { a = 1, byte_length = 1 }
            when_set = ["b", "prefix"]
            when_unset = ["c", "keepers.key"]
            reads_back_in = 'd'""",
            "random_id.a random_id.b random_id.c random_id.d",
        ),
        ("attribute", "match = 'random_id.hex'\nwritten_as = 'a'", "random_id.a"),
        (
            "attachment",
            """child = "random_id.hex"
            parent = "random_pet.keepers"
            parent_key = "dec"
            same = ["prefix", "byte_length=length", "separator=b64_url"]
            holds = ["dec", "a"]
            when_set = ["b"]""",
            "random_pet.dec random_id.separator random_pet.b64_url random_id.a random_id.b",
        ),
        ("attachment", "child = 'random_id.a'\nparent = 'random_pet.b'", "random_id.a random_pet.b"),
        (
            "conflict",
            """between = ["random_id", "random_pet.keepers"]
            same = ["prefix", "hex"]
            overlap = ["length"]
            prefix = ["dec=a"]""",
            "random_pet.hex random_id.length random_pet.a",
        ),
        ("conflict", "between = ['random_id.a', 'random_b']\nsame = ['id']", "random_id.a random_b"),
    ],
    ids=["conditions", "written_as", "joins", "child-and-parent", "meeting", "between"],
)
def test_a_wrong_name_under_any_key_is_refused(table, text, wrong):
    assert wrong_in_entry(table, text) == set(wrong.split())
