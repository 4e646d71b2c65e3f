import gzip
import os

import pytest

from store.errors import ConflictError, UnreadableError
from store.service.access import DAEMON
from store.service.fields import OneStack
from store.service.states.backend import read_state
from store.service.states.resources import get_version, pull_version
from store.service.states.state_files import import_state_files, state_files_in
from store.service.states.versions import VersionQuery, list_versions
from tests.support.files import plan, state


def saved(folder, files):
    """Each file is newer than the one before."""
    for age, (name, body) in enumerate(files.items()):
        (folder / name).write_bytes(body)
        os.utime(folder / name, (1e9 + age, 1e9 + age))
    return state_files_in(folder)


def test_files_saved_any_way_become_the_history(store, tmp_path):
    many = {f"n{number}": {} for number in range(250)}
    old = state(40, {"a": {"password": "hunter2-hunter2"}}, lineage="earlier", sensitive=["password"])
    first, second, third = (state(n, many | {"a": {"n": n, "url": "db://hunter2-hunter2"}}) for n in (1, 2, 10))
    files = {
        "z.tfstate": old,
        "terraform.tfstate": b"\xef\xbb\xbf" + third,
        "2.tfstate.gz": gzip.compress(second),
        "1.tfstate": first,
        "terraform.tfstate.backup": second.decode().replace("\n", "\r\n").encode("utf-16"),
        "notes.txt": b"not a state",
    }
    summary = import_state_files(store, "app", saved(tmp_path, files))
    assert (summary.versions, summary.duplicates, summary.serial) == (4, 1, 10)
    listed = list_versions(store, DAEMON, VersionQuery(stack="app")).versions[::-1]
    app = OneStack(stack="app")
    assert [pull_version(store, DAEMON, f"@{it.position}", app) for it in listed] == [old, first, second, third]
    assert [it.updated for it in listed] == [0, 1, 1, 1]
    assert read_state(store, "app") == third
    assert store.stack("app").apply_count == 0
    assert "hunter2" not in str(get_version(store, DAEMON, "current", app))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "bad",
    [b"", state(2, {})[:-20], gzip.compress(state(2, {}))[:-9], plan({}, {}), b'{"format_version":"1.0"}'],
    ids=["empty", "cut", "cut gzip", "plan", "show"],
)
def test_one_bad_file_is_named_and_changes_nothing(store, tmp_path, bad):
    with pytest.raises(UnreadableError, match=r"bad\.tfstate"):
        import_state_files(store, "app", saved(tmp_path, {"a.tfstate": state(1, {}), "bad.tfstate": bad}))
    assert store.head() == 0


@pytest.mark.sqlite_only
def test_a_stack_with_a_state_is_left_alone(store, tmp_path):
    import_state_files(store, "app", saved(tmp_path, {"a.tfstate": state(1, {})}))
    with pytest.raises(ConflictError, match="app already has a state"):
        import_state_files(store, "app", saved(tmp_path, {"b.tfstate": state(2, {})}))
    assert store.head() == 1
