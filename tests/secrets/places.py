"""The places to which a secret is copied, and the ways in which a stack comes to know it."""

import json

from tests.support.files import PROVIDER, plan, state

PROVIDER_FILE = """\
[[attribute]]
match = "acme_thing.noise"
changes_on_its_own = "The service sets it."
examples = [{ was = "a", now = "b", expect = "no finding" }]
"""


def things(copies, make):
    return {f"t{number}": make(it) for number, it in enumerate(copies)}


def send(wire, body, **query):
    return wire.daemon.post("/v1/plans", body, stack=wire.name, **{"config": "1"} | query)


def data_sources(values, mask):
    who = {"mode": "data", "type": "acme_lookup", "provider_name": PROVIDER, "sensitive_values": mask}
    listed = [who | {"address": f"data.acme_lookup.{name}", "name": name, "values": it} for name, it in values.items()]
    return {"format_version": "1.0", "values": {"root_module": {"resources": listed}}}


def marked_in_a_state(wire, secrets):
    wire.run(state(50, {"vault": {"keys": secrets}}, sensitive=["keys"]))


def marked_in_a_plan(wire, secrets):
    wire.plan({}, {"vault": {"keys": secrets}}, sensitive=["keys"], speculative=True)


def a_sensitive_variable(wire, secrets):
    configuration = {"root_module": {"variables": {"keys": {"sensitive": True}}}}
    send(wire, plan({}, {}, variables={"keys": secrets}, configuration=configuration), speculative=True)


def a_sensitive_output(wire, secrets):
    wire.run(state(50, {}, outputs={"keys": {"value": secrets, "sensitive": True}}))


def marked_in_a_data_source(wire, secrets):
    send(wire, plan({}, {}, prior_state=data_sources({"vault": {"keys": secrets}}, {"keys": True})), speculative=True)


ORIGINS = [marked_in_a_state, marked_in_a_plan, a_sensitive_variable, a_sensitive_output, marked_in_a_data_source]


def in_a_state(wire, copies):
    wire.run(state(100, things(copies, lambda it: {"text": "plain", "rule": [{"values": []}]})))
    wire.run(state(101, things(copies, lambda it: {"text": it.copy, "rule": [{"values": [it.copy]}]})))


def in_outputs(wire, copies):
    wire.run(state(100, {}, outputs=things(copies, lambda it: {"value": "plain"})))
    wire.run(state(101, {}, outputs=things(copies, lambda it: {"value": {"list": [it.copy]}})))


def in_map_keys(wire, copies):
    was, now = ({"a": {"tags": {it.copy: word for it in copies}}} for word in ("was", "now"))
    wire.run(state(100, was), state(101, now))
    wire.deploy(was)
    wire.plan(now, was, stored=was)


def in_instance_keys(wire, copies):
    def keyed(body):
        for number, it in enumerate(copies):
            address = json.dumps(f"acme_thing.t[{json.dumps(it.copy)}]")
            body = body.replace(f'"acme_thing.t{number}"'.encode(), address.encode())
        return body

    was, now = (things(copies, lambda it, size=size: {"size": size}) for size in (1, 2))
    stored = json.loads(state(100, {"t": {}}))
    (instance,) = stored["resources"][0]["instances"]
    stored["resources"][0]["instances"] = [instance | {"index_key": it.copy} for it in copies]
    wire.run(json.dumps(stored).encode())
    wire.apply(send(wire, keyed(plan({}, was))))
    send(wire, keyed(plan(was, was)))
    (finding, *_) = send(wire, keyed(plan(now, was, stored=was)))["findings"]
    wire.daemon.post("/v1/accepts", json={"finding": finding["id"], "reason": "It will do."})
    send(wire, keyed(plan(now, was, stored=was)), config="2", speculative=True)


def in_data_sources(wire, copies):
    def looked_up(make):
        document = json.loads(plan(things(copies, lambda it: {"text": "plain"}), things(copies, make)))
        found = data_sources(things(copies, make), {})["values"]["root_module"]["resources"]
        document["prior_state"]["values"]["root_module"]["resources"] += found
        for it in document["configuration"]["root_module"]["resources"]:
            source = f"data.acme_lookup.{it['name']}"
            it["expressions"] = {"text": {"references": [f"{source}.text", source]}}
        return json.dumps(document)

    wire.apply(wire.plan({}, things(copies, lambda it: {"text": "plain"})))
    send(wire, looked_up(lambda it: {"text": "plain"}))
    send(wire, looked_up(lambda it: {"text": it.copy}))


def in_variables(wire, copies):
    was = things(copies, lambda it: {"text": "plain"})
    wire.deploy(was, variables=things(copies, lambda it: "plain"))
    wire.plan(
        was, things(copies, lambda it: {"text": it.copy}), variables=things(copies, lambda it: it.copy), check=True
    )


def in_drift_and_the_warning_of_undoing_it(wire, copies):
    was, now = things(copies, lambda it: {"text": "plain"}), things(copies, lambda it: {"text": it.copy})
    wire.run(state(100, was))
    wire.deploy(was)
    wire.plan(now, was, stored=was)
    assert wire.plan(now, was | {"new": {}}, stored=was, config="2", speculative=True)["warnings"]


def in_drift_that_no_plan_undoes(wire, copies):
    was, now = things(copies, lambda it: {"names": ["a"]}), things(copies, lambda it: {"names": ["a", it.copy]})
    wire.deploy(was)
    wire.plan(now, now, stored=was, written=was)


def never_converging(wire, remote, wanted):
    wire.apply(wire.plan({}, wanted))
    wire.apply(wire.plan(remote, wanted))
    assert wire.plan(remote, wanted)["findings"]
    wire.plan(remote, wanted | {"new": {}}, config="2", speculative=True)


def respelt_in_a_block(wire, copies):
    remote = things(copies, lambda it: {"rule": [{"port": 1, "names": [it.copy.swapcase()]}]})
    never_converging(wire, remote, things(copies, lambda it: {"rule": [{"port": 1, "names": [it.copy]}]}))


def cut_short_in_a_list(wire, copies):
    remote = things(copies, lambda it: {"names": ["a", it.copy[: len(it.copy) * 2 // 3]]})
    never_converging(wire, remote, things(copies, lambda it: {"names": ["a", it.copy]}))


def cut_short_in_a_document(wire, copies):
    remote = things(copies, lambda it: {"policy": json.dumps({"key": it.copy[: len(it.copy) * 2 // 3], "a": 1})})
    never_converging(wire, remote, things(copies, lambda it: {"policy": json.dumps({"a": 1, "key": it.copy})}))


def in_noise(wire, copies):
    was, now = things(copies, lambda it: {"noise": "plain"}), things(copies, lambda it: {"noise": it.copy})
    wire.deploy(was)
    assert wire.plan(now, now, stored=was)["suppressed"] == len(copies)


def in_unapplied_work(wire, copies):
    was = things(copies, lambda it: {"text": "plain"})
    wire.deploy(was)
    wire.plan(was, things(copies, lambda it: {"text": it.copy}), config="2", check=True)


def in_check_messages(wire, copies):
    def failed(name, message):
        address = {"kind": "check", "to_display": f"check.{name}"}
        instance = {"address": address, "status": "fail", "problems": [{"message": message}]}
        return {"address": address, "status": "fail", "instances": [instance]}

    send(wire, plan({}, {}, checks=[failed(*it) for it in things(copies, lambda it: f"got {it.copy}").items()]))


def in_apply_errors(wire, copies):
    lines = [{"@level": "info", "@message": f"local-exec: {it.copy}", "type": "provision_progress"} for it in copies]
    for number, it in enumerate(copies):
        words = {"summary": f"refused {it.copy}"} if number % 2 else {"summary": "Refused", "detail": it.copy}
        diagnostic = {"severity": "error", "address": "acme_thing.a", **words}
        lines.append({"@level": "error", "type": "diagnostic", "diagnostic": diagnostic})
    planned = wire.plan({}, {"a": {"size": 1}})
    wire.daemon.post("/v1/applies", "\n".join(map(json.dumps, lines)), stack=wire.name, plan=planned["id"])


PLACES = [
    in_a_state,
    in_outputs,
    in_map_keys,
    in_instance_keys,
    in_data_sources,
    in_variables,
    in_drift_and_the_warning_of_undoing_it,
    in_drift_that_no_plan_undoes,
    respelt_in_a_block,
    cut_short_in_a_list,
    cut_short_in_a_document,
    in_noise,
    in_unapplied_work,
    in_check_messages,
    in_apply_errors,
]
