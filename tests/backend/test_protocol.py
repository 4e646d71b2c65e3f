import base64
import hashlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import eventually
from tests.support.files import PLAN, case_file, lock_body, state

ONE, TWO = state(1, {"a": {"size": 1}}), state(2, {"a": {"size": 2}})


def refusal(wire):
    return (wire.get("stacks")[0]["refusal"] or {}).get("reason")


def test_no_state_yet_is_404(wire):
    assert wire.read().status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        case_file("aws-healthy-platform/04-state.tfstate"),
        state(1, {"a": {"text": "ü\u2028<>"}, "b": {}}, compact=True),
        ONE.replace(b"\n", b"\r\n") + b"\n\n",
        ONE.replace(b'"size": 1', b'"size": -0, "third": 0.' + b"3" * 155 + b', "big": 1' + b"0" * 5000),
        ONE.replace(b'"size": 1', b'"size": ' + b"[" * 5000 + b"]" * 5000),
        ONE.replace(b'"name": "a"', b'"name": "a\\u0000"'),
        json.dumps(dict(reversed(json.loads(state(1, {"a": {}}, outputs={"o": {"value": 1}})).items()))).encode(),
        b'{"serial":3,"lineage":"x","meta":{},"encrypted_data":"AAAA","encryption_version":"v0"}',
        b'{"version":5,"serial":1,"resources":{"new":"shape"}}',
        b"\xff\xfe not a state",
    ],
    ids=["aws", "compact", "crlf", "numbers", "deep", "nul", "reordered", "encrypted", "future", "bytes"],
)
def test_any_state_comes_back_byte_for_byte(wire, body):
    wire.run(body)
    assert wire.read().content == body
    assert wire.daemon.http.get("/v1/resources", params={"stack": wire.name}).status_code == 200


def test_states_come_back_after_a_kill(start_daemon):
    daemon = start_daemon()
    things = {f"n{number}": {"size": number} for number in range(400)}
    for serial in range(1, 8):
        things = {name: values for name, values in things.items() if name != f"n{serial * 9}"}
        things |= {f"n{serial * 50}": {"size": -serial}, f"new{serial}": {}}
        daemon.post("/state/big", body := state(serial, things))
    daemon.kill()
    assert daemon.start().http.get("/state/big").content == body


def test_a_retried_lock_write_and_unlock_each_happen_once(wire):
    replies = [wire.lock("a"), wire.lock("a"), wire.write(ONE, "a"), wire.write(ONE, "a"), wire.unlock("a")]
    replies += [wire.unlock("a"), wire.lock("b"), wire.unlock("a")]
    assert [reply.status_code for reply in replies] == [200] * 8
    assert wire.types() == ["lock.acquired", "state.written", "apply.observed", "lock.released", "lock.acquired"]


def test_the_loser_is_told_who_holds_the_lock(wire):
    wire.lock("a", PLAN)
    reply = wire.lock("b")
    assert (reply.status_code, reply.json()) == (423, lock_body("a", PLAN))
    assert wire.unlock("b").status_code == 423


def test_a_holder_with_no_usable_time_is_given_one(wire):
    wire.daemon.post(f"/lock/{wire.name}", json={"ID": "a", "Created": "2025-01-31T09:00:00"})
    assert wire.lock("b").json()["Created"].endswith("Z")
    assert wire.daemon.http.request("DELETE", f"/lock/{wire.name}", json={"ID": "a"}).status_code == 200
    assert wire.types() == ["lock.acquired", "lock.released"]


def test_one_of_fifty_racers_gets_the_lock(wire):
    start = threading.Barrier(50)

    def race(number):
        start.wait()
        return wire.lock(f"racer-{number}")

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(race, range(50)))
    winners = [number for number, reply in enumerate(replies) if reply.status_code == 200]
    assert len(winners) == 1
    assert {reply.json()["ID"] for reply in replies if reply.status_code != 200} == {f"racer-{winners[0]}"}


def test_one_of_many_unlocked_writers_of_a_serial_wins(wire):
    wire.run(ONE)
    bodies = [state(2, {"a": {"writer": number}}) for number in range(10)]
    with ThreadPoolExecutor(10) as pool:
        statuses = [reply.status_code for reply in pool.map(wire.write, bodies)]
    assert sorted(statuses) == [200] + [409] * 9
    assert wire.read().content == bodies[statuses.index(200)]
    assert "another writer has already stored serial 2" in refusal(wire)


@pytest.mark.parametrize("lock_id", [None, "other"])
def test_a_write_past_a_lock_changes_nothing(wire, lock_id):
    wire.run(ONE)
    wire.lock("holder")
    assert wire.write(TWO, lock_id).status_code == 423
    assert wire.daemon.http.delete(wire.path).status_code == 423
    assert wire.read().content == ONE
    assert "runner@ci has held lock holder" in refusal(wire)


def test_an_evicted_holder_cannot_write(wire):
    wire.lock("a")
    wire.write(ONE, "a")
    assert wire.force_unlock().status_code == 200
    assert wire.write(TWO, "a").status_code == 409
    assert wire.read().content == ONE
    assert "no longer held" in refusal(wire)
    assert wire.types()[-2:] == ["apply.observed", "lock.forced"]


def test_a_wrong_checksum_is_refused(wire):
    checksum = {"Content-MD5": base64.b64encode(hashlib.md5(ONE).digest()).decode()}
    assert wire.write(TWO, **checksum).status_code == 400
    assert "Content-MD5" in refusal(wire)
    assert wire.types() == []
    assert wire.write(ONE, **checksum).status_code == 200


@pytest.mark.parametrize("body", [b"", TWO[:-40]])
def test_an_empty_or_partial_state_is_refused(wire, body):
    wire.run(ONE)
    assert wire.write(body).status_code == 400
    assert wire.read().content == ONE


def test_an_upload_that_is_cut_off_changes_nothing(wire):
    wire.run(ONE)
    head = f"POST {wire.path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {wire.daemon.token}\r\n"
    with socket.create_connection(("127.0.0.1", wire.daemon.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(TWO) + 10}\r\n\r\n".encode() + TWO)
    assert "cut off" in eventually(lambda: refusal(wire))
    assert wire.read().content == ONE


def test_under_the_lock_a_serial_may_go_back_repeat_or_change_lineage(wire):
    for body in (state(8, {}), state(4, {"a": {}}), state(4, {"b": {}}), state(1, {}, lineage="other")):
        wire.run(body, operation="state-push")
        assert wire.read().content == body


def test_deleting_keeps_the_history(wire):
    wire.run(ONE)
    assert wire.daemon.http.delete(wire.path).status_code == 200
    assert wire.read().status_code == 404
    deleted, written = wire.get("versions")
    assert deleted["type"] == "state.deleted"
    assert wire.get("resources") == []
    assert wire.get("resources", at=written["position"])[0]["attributes"] == {"id": "a", "size": 1}


@pytest.mark.parametrize(
    "path", ["/state/", "/state/a/", "/state/a//b", "/state/a%20b", "/state/a%0Ab", "/state/%2e%2e"]
)
def test_a_bad_name_is_neither_a_redirect_nor_an_empty_state(daemon, path):
    assert daemon.http.get(path).status_code == 400


def test_a_token_is_needed_and_may_be_the_basic_password(wire):
    wire.run(ONE)
    anonymous = wire.daemon.client(None)
    assert anonymous.get(wire.path).status_code == 401
    assert anonymous.get(wire.path, auth=("x", "wrong")).status_code == 401
    assert anonymous.get(wire.path, auth=("x", wire.daemon.token)).content == ONE
