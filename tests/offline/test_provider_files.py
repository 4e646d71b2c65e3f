"""A user's own provider files, and what `explain` says of noise, secrets and failed rules."""

import json
import os

import pytest

from store.drift.providers.knowledge import shipped
from store.provider_files import MAX_PROVIDER_FILE_BYTES, knowledge_with
from tests.support.files import plan
from tests.support.forking import run_driftlog
from tests.support.knowledge import SCALED, Faulty

WAS, NOW = {"a": {"size": 2}}, {"a": {"size": 5}}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def explain(run, write):
    def explain(*options, was=WAS, now=NOW, wanted=NOW, sensitive=()):
        first = write("first.json", plan(was, was, sensitive=sensitive))
        unedited = json.loads(first.read_bytes())["configuration"]
        second = write("second.json", plan(now, wanted, stored=was, sensitive=sensitive, configuration=unedited))
        return run("explain", second, "--applied", first, *options)

    return explain


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_explain_takes_a_file_and_lists_what_it_left_out(explain, write, encoding):
    (finding,) = json.loads(explain("--json"))["findings"]
    assert finding["certainty"] and finding["rule"] and finding["remedies"]
    own = ("--provider-file", write("acme.toml", SCALED.replace("\n", "\r\n").encode(encoding)))
    answer = json.loads(explain(*own, "--json"))
    assert answer["findings"] == []
    assert [(it["path"], it["before"], it["after"]) for it in answer["suppressed"]] == [("size", 2, 5)]
    assert "Left out as noise: 1 change. See --suppressed." in explain(*own)
    assert "The autoscaler sets it." in explain(*own, "--suppressed")


def test_a_file_with_a_shipped_files_name_goes_before_it_and_displaces_nothing(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, *rest = knowledge_with([write("generic.toml", SCALED).relative_to(tmp_path)]).files.values()
    assert (own.attribute[0].match, rest) == ("acme_thing.size", list(shipped().files.values()))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SCALED + SCALED.partition("examples")[0], "at `attribute[1]`"),
        (SCALED + SCALED.replace(".size", ".rule[0]"), "at `attribute[1]`"),
        ("[[attribute]", "line 1"),
        (b"# \xe9", "neither UTF-8 nor UTF-16"),
        ("#" * (MAX_PROVIDER_FILE_BYTES + 1), "limit of 1 MB"),
    ],
    ids=["no example", "bad match", "bad syntax", "bad encoding", "too large"],
)
def test_a_bad_file_stops_the_daemon_before_it_makes_anything(write, tmp_path, content, words):
    path, settings = write("acme.toml", content), write("driftlog.toml", 'provider_files = ["acme.toml"]')
    options = ("--config", settings, "--data", tmp_path / "data", "--listen", "127.0.0.1:0")
    done = run_driftlog(("serve", *options), os.environ)
    assert (done.returncode, str(path) in done.stderr, words in done.stderr) == (1, True, True), done.stderr
    assert not (tmp_path / "data").exists()


def test_the_examples_of_a_file_are_run(run, write):
    good, bad = write("good.toml", SCALED), write("bad.toml", SCALED.replace("no finding", "normalization"))
    assert run("test-provider-file", good) == f"{good}: 1 entry, 1 example, 0 failures.\n"
    _, failure, summary = run("test-provider-file", good, bad, expect=1).splitlines()
    assert ("normalization" in failure, summary) == (True, f"{bad}: 1 entry, 1 example, 1 failure.")


def test_explain_names_the_keys_at_which_two_secrets_differ(explain):
    was, now = ({"a": {"data": json.dumps({"user": "app", "pin": pin})}} for pin in ("first-pin", "other-pin"))
    text = explain(was=was, now=now, wanted=was, sensitive=["data"])
    assert "differ at pin." in text and "-pin" not in text


def test_explain_names_the_resource_on_which_a_rule_failed(explain, monkeypatch):
    monkeypatch.setattr("store.cli.findings.explain.knowledge_with", lambda paths: Faulty("a"))
    assert json.loads(explain("--json", wanted=WAS))["failures"] == ["acme_thing.a"]
    for text in (explain(wanted=WAS), explain("--markdown", wanted=WAS)):
        assert "No finding there was resolved" in text and Faulty.WORDS not in text
