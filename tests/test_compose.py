import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require

ROOT = Path(__file__).parent.parent
SECRETS = dict.fromkeys(("POSTGRES_PASSWORD", "DRIFTLOG_KEY", "DRIFTLOG_ADMIN_TOKEN"), "made-up")


def config(secrets):
    command = [require("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=secrets, capture_output=True, text=True)


def test_both_services_have_a_health_check_and_a_volume_and_only_loopback_is_published():
    services = json.loads(config(SECRETS).stdout)["services"]
    assert {name: bool(it["healthcheck"] and it["volumes"]) for name, it in services.items()} == {
        "driftlog": True,
        "postgres": True,
    }
    assert [port["host_ip"] for it in services.values() for port in it.get("ports", [])] == ["127.0.0.1"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    done = config({name: value for name, value in SECRETS.items() if name != missing})
    assert (done.returncode != 0, missing in done.stderr) == (True, True)


def test_the_public_url_and_the_images_target_come_from_the_environment():
    given = {"DRIFTLOG_PUBLIC_URL": "https://driftlog.example.com", "DRIFTLOG_TARGET": "checks"}
    service = json.loads(config(SECRETS | given).stdout)["services"]["driftlog"]
    assert service["environment"]["DRIFTLOG_PUBLIC_URL"] == given["DRIFTLOG_PUBLIC_URL"]
    assert f" AS {service['build']['target']}\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.sqlite_only
def test_links_begin_with_the_public_url_of_the_environment(start_daemon, receiver):
    daemon = start_daemon(
        'public_url = "https://old.example.com"', env={"DRIFTLOG_PUBLIC_URL": "https://new.example.com"}
    )
    daemon.post(f"/v1/webhooks/{daemon.post('/v1/webhooks', json={'url': receiver.url})['id']}/test")
    assert b"https://new.example.com/" in receiver.wait(1)[0].body
