import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from tests.support.daemon import eventually
from tests.support.files import send_case
from tests.support.postgres import free_port


@pytest.mark.sqlite_only
def test_it_prints_a_signed_alert_and_refuses_any_other(examples, daemon, stack):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    secret = daemon.post("/v1/webhooks", json={"url": url, "stacks": [f"{stack}*"]})["secret"]

    def unsigned():
        with suppress(httpx.ConnectError):
            return httpx.post(url, json={"type": "made-up"}, trust_env=False).status_code

    command = [sys.executable, examples / "webhook_receiver.py", str(port)]
    with subprocess.Popen(command, env={"WEBHOOK_SECRET": secret}, stdout=subprocess.PIPE, text=True) as receiver:
        try:
            assert eventually(unsigned) == 401
            list(send_case(daemon, "volatile-timestamp", stack))
            assert receiver.stdout.readline().startswith(f"drift.detected {stack}")
            assert receiver.stdout.readline().endswith(" volatile-value\n")
        finally:
            receiver.kill()
