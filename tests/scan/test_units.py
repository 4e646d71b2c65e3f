"""Which folders are stacks, from their files alone."""

import pytest

from store.scan import doubts
from store.scan.repository_file import RepositoryFile
from store.scan.stacks import roots_of
from store.scan.units import read_repository
from store.terraform.lock_file import locked_providers, with_hashes
from store.text import path_matches

S3 = 'terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "k"\n  }\n}\n'
PARTIAL = 'terraform {\n  backend "s3" {}\n}\n'


def read(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_repository(tmp_path)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"a/main.tofu": S3, "b/x.tf.json": '{"terraform": [{"backend": {"gcs": {"bucket": "b"}}}]}'}, ["a", "b"]),
        ({"a/main.tf": S3.replace("\n", "\r\n").encode("utf-8-sig"), "b/main.tf": "/*\n" + S3 + "*/"}, ["a"]),
        ({"a/main.tf": 'terraform {\n  backend "s3" {'}, ["a"]),
        ({"a/main.tf": S3 + 'module "m" { source = "../m" }', "m/main.tf": PARTIAL}, ["a"]),
        ({"a/main.tf": S3 + 'module "m" { source = "../m" }', "m/main.tf": "", "m/terraform.tfstate": "{}"}, ["a"]),
        ({"a/main.tf": S3 + '# module "m" { source = "../m" }', "m/main.tf": PARTIAL}, ["a", "m"]),
        (
            {"a/main.tf": PARTIAL, "a/examples/x/main.tf": S3 + 'module "m" { source = "../../" }'},
            ["a", "a/examples/x"],
        ),
        ({"a/.terraform/modules/m/main.tf": S3, "a/node_modules/x/main.tf": S3, ".git/main.tf": S3}, []),
        ({"a/main.tf": 'data "terraform_remote_state" "x" { backend = "s3" }'}, []),
    ],
)
def test_roots(tmp_path, files, names):
    repository = read(tmp_path, files)
    assert [it.name for it in roots_of(repository, RepositoryFile.above(tmp_path))] == names


@pytest.mark.parametrize(
    ("files", "is_in_doubt"),
    [
        ({"a/prod.tfvars": "size = 1"}, True),
        ({"a/envs/prod/terraform.tfvars": "size = 1"}, True),
        ({"a/prod.tfvars.json": '{"size": 1}'}, True),
        ({"shared/prod.tfvars": "size = 1"}, True),
        ({"shared/other.tfvars": "size = 1\nunknown = 2"}, False),
        ({"a/terraform.tfvars": "size = 1", "a/x.auto.tfvars": "size = 1"}, False),
        ({"a/example.tfvars": "size = 1", "a/tests/x.tfvars": "size = 1"}, False),
        ({"a/other/main.tf": "", "a/other/prod.tfvars": "size = 1"}, False),
    ],
)
def test_variable_files(tmp_path, files, is_in_doubt):
    repository = read(tmp_path, files | {"a/main.tf": S3 + 'variable "size" {}'})
    assert bool(doubts.variables_doubt(repository, repository.units[0], "a", "default")) == is_in_doubt


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("*", ["a"]),
        ("a/*", ["a/b"]),
        ("**", [".", "a", "a/b", "a/b/c"]),
        ("**/c", ["a/b/c"]),
        ("./a/", ["a"]),
        (".", ["."]),
    ],
)
def test_patterns_of_folders(glob, matched):
    assert [it for it in (".", "a", "a/b", "a/b/c") if path_matches(it, glob)] == matched


def test_a_lock_file_takes_more_checksums_and_keeps_the_rest():
    text = b'provider "r/a/x" {\n  version = "1.0.0"\n  hashes = [\n    "zh:1",\n  ]\n}\n\n'
    text += b'provider "r/a/y" {\n  version = "2.0.0"\n}\n'
    first, second = locked_providers(text)
    more = first.hashes | {"h1:a+/="}
    assert locked_providers(with_hashes(text, {first: more})) == [first._replace(hashes=more), second]
