import json
import socket

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.daemon import eventually
from tests.support.files import Stack, state

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}


def samples(client):
    return [it for family in text_string_to_metric_families(client.get("/metrics").text) for it in family.samples]


def test_metrics_keep_to_the_tokens_stacks(wire):
    Stack(wire.daemon, f"{wire.name}-other").deploy(V1)
    wire.deploy(V1)
    wire.plan(MOVED, V1, stored=V1, check=True)
    wire.lock("held")
    found = samples(wire.daemon.client(wire.daemon.new_token("read", stacks=[wire.name])))
    assert {it.name.removeprefix("driftlog_"): it.labels for it in found} == {
        "findings": {"stack": wire.name, "cause": "changed-outside", "status": "open"},
        "findings_by_severity": {"stack": wire.name, "severity": "medium", "status": "open"},
        "verdict": {"stack": wire.name, "verdict": "external-drift"},
        "check_age_seconds": {"stack": wire.name},
        "lock_age_seconds": {"stack": wire.name},
        "projection_lag_versions": {},
    }
    assert len(found) == 6
    assert {"driftlog_outbox_lag_seconds", "driftlog_requests_total"} <= {it.name for it in samples(wire.daemon.http)}


def test_a_shutdown_ends_streams_and_finishes_a_write_that_has_begun(start_daemon):
    daemon, body = start_daemon(), state(1, V1)
    head = f"POST /state/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {daemon.token}\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"

    def refuses_connections():
        try:
            httpx.get(f"{daemon.url}/healthz")
        except httpx.TransportError:
            return True

    with socket.create_connection(("127.0.0.1", daemon.port)) as upload:
        upload.sendall(head.encode() + body[:50])
        with daemon.http.stream("GET", "/v1/events", headers={"Accept": "text/event-stream"}) as stream:
            daemon.process.terminate()
            assert stream.read().startswith(b": alive")
        eventually(refuses_connections)
        upload.sendall(body[50:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
    assert daemon.process.wait(60) == 0
    logged = [json.loads(line) for line in daemon.log.read_text().splitlines() if line.startswith("{")]
    assert [(it["path"], it["status"], it["actor"]) for it in logged if it.get("method") == "POST"] == [
        ("/state/a", 200, "admin")
    ]
    assert daemon.start().http.get("/state/a").content == body
