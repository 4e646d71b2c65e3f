"""Secrets planted in every place that Terraform puts them come out nowhere but in the state itself."""

import base64
import json
import subprocess
from pathlib import Path

from store.web.app import ROUTES
from tests.support.files import Stack, plan, send_case, state
from tests.support.programs import require

PLANTED = ["FAKE-SECRET", "LAB-CANARY", "planted-"]
PASSWORD = "planted-password"


def everything_stored(daemon):
    if daemon.database:
        dump = Path(require("initdb")).resolve().with_name("pg_dump")
        return subprocess.run([dump, daemon.database], capture_output=True, check=True).stdout
    return b"".join(path.read_bytes() for path in daemon.data.iterdir())


def test_no_planted_secret_reaches_the_database_logs_feed_errors_or_alerts(start_daemon, receiver, tmp_path):
    daemon = start_daemon('log_level = "debug"')
    for form in ("standard", "slack", "teams"):
        webhook = daemon.post("/v1/webhooks", json={"url": f"{receiver.url}/planted-url", "format": form})
    token = daemon.new_token("read")
    replies = [
        json.dumps(reply)
        for name in ("aws-two-stacks", "sensitive-volatile")
        for *_, reply in send_case(daemon, name, name)
    ]

    wire, copy = Stack(daemon, "own"), f"db://app:{PASSWORD}@host"
    wire.run(
        state(
            1,
            {"a": {"password": PASSWORD}, "b": {"url": copy}},
            sensitive=["password"],
            outputs={"url": {"value": copy}},
        )
    )
    findings = wire.plan({"b": {"url": copy.upper()}}, {"b": {"url": copy}}, check=True)["findings"]
    wrong_files = (plan({}, {"b": {"url": copy}})[:-9], state(2, {"a": {"password": PASSWORD}}))
    replies += [daemon.http.post("/v1/plans?stack=own", content=body).text for body in wrong_files]
    replies.append(daemon.http.get("/v1/search", params={"value": PASSWORD}).text)
    replies.append(daemon.client("planted-token").get("/v1/stacks").text)
    replies.append(daemon.get(f"/v1/findings/{findings[0]['id']}/report")["markdown"])
    replies.append(json.dumps(daemon.get("/v1/history", stack="own", address="acme_thing.b")))
    lists = [it.path for it in ROUTES if it.method == "GET" and "{" not in it.path]
    replies += [daemon.http.get(path).text for path in lists]
    receiver.wait(3 * len({it["data"]["plan"] for it in daemon.events("*", "drift.*")}))
    daemon.cli("export", tmp_path / "archive", *daemon.location)

    places = {
        "replies": "".join(replies).encode(),
        "alerts": b"".join(message.body for message in receiver.messages),
        "log": daemon.log.read_bytes(),
        "database": everything_stored(daemon),
        "archive": (tmp_path / "archive").read_bytes(),
    }
    assert all(b"own" in content or b"own".hex().encode() in content for content in places.values())
    secrets = [it.encode() for it in (*PLANTED, token, daemon.token, daemon.key, webhook["secret"])]
    secrets.append(base64.b64decode(daemon.key))
    spellings = [form.lower() for secret in secrets for form in (secret, secret.hex().encode())]
    assert [(place, it) for place, content in places.items() for it in spellings if it in content.lower()] == []
