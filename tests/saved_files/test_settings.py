import pytest

from store.errors import SetupError
from store.settings import read_settings

TEXT = '[limits]\nbody_megabytes = "64"\n\n[[webhooks]]\nname = "café"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_the_form_makes_no_difference(tmp_path, encoding, newline):
    (tmp_path / "d.toml").write_text(TEXT, encoding, newline=newline)
    settings = read_settings(tmp_path / "d.toml")
    assert (settings.limits.body_megabytes, settings.webhooks[0].name) == (64, "café")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Public-URL = 'x'", "`Public-URL` is not a setting. Did you mean `public_url`?"),
        (
            "[limits]\nbody_megabyte = 1",
            "`limits.body_megabyte` is not a setting. Did you mean `limits.body_megabytes`?",
        ),
        ("body_megabyte = 1", "Did you mean `limits.body_megabytes`?"),
        ("[limits]\nlisten = 'x'", "`limits.listen` is not a setting. Did you mean `listen`?"),
        ("[[webhook]]", "Did you mean `webhooks`?"),
        ("[[webhooks]]\nstack = 'x'", "Did you mean `webhooks.stacks` or `watch.stack`?"),
        ("[[watch]]\ntimeout_seconds = 1", "Did you mean `watch.timeout` or `delivery.timeout_seconds`?"),
        ("[[oidc]]\n[[oidc.rules]]\nscope = 'x'", "Did you mean `oidc.rules.scopes`?"),
        ("_file = 'x'", "`_file` is not a setting"),
        ("[watch]\nstack = 'x'", "[[watch]]"),
        ("log_level = 'INFO'", "`log_level` cannot be 'INFO'. Choose one of: debug, error, info, warning"),
        ("[limits]\nopen_streams = 'many'", "`limits.open_streams`"),
    ],
)
def test_a_mistake_is_named_with_what_is_right(tmp_path, text, said):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(SetupError) as refusal:
        read_settings(tmp_path / "d.toml")
    assert said in str(refusal.value)


@pytest.mark.sqlite_only
def test_paths_are_relative_to_the_file_wherever_the_daemon_starts(start_daemon, tmp_path, receiver):
    (tmp_path / "hook.txt").write_text(receiver.url)
    daemon = start_daemon('data = "data"\n[[webhooks]]\nname = "audit"\nurl_file = "../hook.txt"\n')
    assert [it["name"] for it in daemon.get("/v1/webhooks")["webhooks"]] == ["audit"]
    daemon.cli("verify", "--config", daemon.folder / "driftlog.toml", cwd=tmp_path)
    daemon.cli("verify", "--config", daemon.folder / "driftlog.toml", "--data", "daemon-0/data", cwd=tmp_path)
