"""`lab`: a deliberately faulty provider (plugin protocol 6), with a resource type for each fault.

Its remote objects are `remote.json` in Terraform's working folder: edit that file to make outside drift.
`legacy_type_system`, which every SDKv2 provider sets, is what keeps Terraform silent about most of the faults.
"""

import copy
import hashlib
import json
import os
import threading
import time
from pathlib import Path

import msgpack
from tf.gen import tfplugin_pb2 as pb
from tf.gen import tfplugin_pb2_grpc as rpc

S = pb.Schema
UNKNOWN = msgpack.ExtType(0, b"\x00")
REMOTE = Path("remote.json")  # relative: Terraform starts providers in its working directory
LOCK = threading.Lock()
STR, NUM, STRSET, STRMAP = "string", "number", ["set", "string"], ["map", "string"]


def attr(name, typ, mode):
    """mode: r(equired), o(ptional), c(omputed), or 'oc'."""
    kind = {"nested_type": typ} if isinstance(typ, S.Object) else {"type": json.dumps(typ).encode()}
    return S.Attribute(name=name, required="r" in mode, optional="o" in mode, computed="c" in mode, **kind)


def nested(nesting, *attrs):
    return S.Object(nesting=nesting, attributes=attrs)


def block(name, nesting, attrs, blocks=()):
    return S.NestedBlock(type_name=name, nesting=nesting, block=S.Block(attributes=attrs, block_types=blocks))


def is_unknown(v):
    return isinstance(v, msgpack.ExtType)  # ext 0 is a plain unknown, ext 12 a refined one


def digest(v):
    return hashlib.sha256(json.dumps(v, sort_keys=True).encode()).hexdigest()[:8]


class Resource:
    """A well-behaved resource. Subclasses each break one thing."""

    legacy = False  # True is what every SDKv2 provider sends
    is_unique = False
    attrs, blocks = (), ()

    def plan(self, prior, planned, config):
        return planned

    def write(self, prior, planned):
        """What the remote stores."""
        return planned

    def applied(self, planned, stored):
        """What ApplyResourceChange returns."""
        return stored

    def read(self, stored):
        return stored


class Setting(Resource):
    attrs = (attr("value", STR, "r"),)


class Password(Resource):
    """Its `value_wo` is write-only. That is field 11 of an attribute, which this copy of the protocol lacks."""

    attrs = (S.Attribute.FromString(attr("value_wo", STR, "o").SerializeToString() + b"\x58\x01"),)

    def plan(self, prior, planned, config):
        return {**planned, "value_wo": None}


class Unique(Resource):
    """The service refuses a second object of one name."""

    is_unique = True


class Token(Resource):
    """Update re-issues `serial`, but the plan keeps the old one."""

    legacy = True
    attrs = (
        attr("policy", STR, "r"),
        attr("serial", STR, "c"),
    )

    def plan(self, prior, planned, config):
        return planned if prior else {**planned, "serial": UNKNOWN}

    def write(self, prior, planned):
        n = int(prior["serial"].split("-")[1]) + 1 if prior else 1
        return {**planned, "serial": f"serial-{n}"}


class TokenStrict(Token):
    legacy = False


class Cdn(Resource):
    """Healthy: unknowns inside the set are passed through."""

    blocks = (
        block(
            "origin",
            "SET",
            [attr("domain", STR, "r")],
            [block("custom_header", "LIST", [attr("name", STR, "r"), attr("value", STR, "r")])],
        ),
    )


class CdnFaulty(Cdn):
    """An unknown in the nested list is missed, so the element is planned as fully known."""

    legacy = True

    def plan(self, prior, planned, config):
        for origin in planned["origin"]:
            for header in origin["custom_header"]:
                if is_unknown(header["value"]):
                    header["value"] = ""
        return planned


def rack_attrs(device):
    return [
        attr(
            "leaf_switches",
            nested(
                "SET",
                attr("name", STR, "r"),
                attr("spine_link_count", NUM, "r"),
                attr("spine_link_speed", STR, "r"),
                attr("redundancy_protocol", STR, "o"),
                attr("logical_device", device, "c"),
            ),
            "r",
        )
    ]


class RackType(Resource):
    """Only the plugin framework's rule is applied: when ProposedNewState differs from
    PriorState, computed attributes that are null in config become unknown. Core makes the difference."""

    attrs = rack_attrs(
        nested(
            "SINGLE",
            attr("name", STR, "c"),
            attr("panels", nested("LIST", attr("rows", NUM, "c"), attr("columns", NUM, "c")), "c"),
        )
    )

    def plan(self, prior, planned, config):
        def canon(o):
            return {**o, "leaf_switches": sorted(o["leaf_switches"], key=lambda e: e["name"])}

        if prior and canon(prior) == canon(planned):
            return planned
        return {
            **planned,
            "id": UNKNOWN,
            "leaf_switches": [{**e, "logical_device": e["logical_device"] or UNKNOWN} for e in config["leaf_switches"]],
        }

    def write(self, prior, planned):
        for e in planned["leaf_switches"]:
            if is_unknown(e["logical_device"]):
                e["logical_device"] = {"name": "ld-" + e["spine_link_speed"], "panels": [{"rows": 2, "columns": 4}]}
        return planned


class RackTypePlain(RackType):
    """Same logic, with logical_device a plain object-typed attribute instead of a nested_type."""

    attrs = rack_attrs(["object", {"name": STR, "panels": ["list", ["object", {"rows": NUM, "columns": NUM}]]}])


class Roleset(Resource):
    """Nested sets are compared by identity, so `binding` always 'has a change'."""

    legacy = True
    attrs = (attr("service_account_email", STR, "c"),)
    blocks = (block("binding", "LIST", [attr("resource", STR, "r"), attr("roles", STRSET, "r")]),)

    def plan(self, prior, planned, config):
        same = (
            prior
            and len(prior["binding"]) == len(planned["binding"])
            and all(
                a["resource"] == b["resource"] and a["roles"] is b["roles"]  # the bug
                for a, b in zip(prior["binding"], planned["binding"], strict=True)
            )
        )
        return planned if same else {**planned, "service_account_email": UNKNOWN}

    def write(self, prior, planned):
        return {**planned, "service_account_email": f"sa-{digest(planned['binding'])}@lab.example"}


class Instance(Resource):
    """Healthy: the remote returns the nested set in another order."""

    attrs = (attr("tags", STRSET, "o"),)
    blocks = (block("service_account", "LIST", [attr("email", STR, "r"), attr("scopes", STRSET, "r")]),)

    def write(self, prior, planned):
        for account in planned["service_account"]:
            account["scopes"].sort(reverse=True)
        return planned


class ResourceGroup(Resource):
    """The remote normalizes location and nothing suppresses the diff."""

    legacy = True
    attrs = (
        attr("location", STR, "r"),
        attr("tags", STRMAP, "o"),
    )

    def write(self, prior, planned):
        return {**planned, "location": planned["location"].lower().replace(" ", "")}


class ResourceGroupOnRead(ResourceGroup):
    """Apply echoes the plan; only Read shows the normalized value."""

    legacy = False

    def applied(self, planned, stored):
        return {**stored, "location": planned["location"]}


TYPES = {
    "lab_password": Password(),
    "lab_setting": Setting(),
    "lab_unique": Unique(),
    "lab_token": Token(),
    "lab_token_strict": TokenStrict(),
    "lab_cdn": Cdn(),
    "lab_cdn_faulty": CdnFaulty(),
    "lab_rack_type": RackType(),
    "lab_rack_type_plain": RackTypePlain(),
    "lab_roleset": Roleset(),
    "lab_instance": Instance(),
    "lab_resource_group": ResourceGroup(),
    "lab_resource_group_on_read": ResourceGroupOnRead(),
}


def decode(dv):
    return msgpack.unpackb(dv.msgpack)


def encode(v):
    return pb.DynamicValue(msgpack=msgpack.packb(v))


def load():
    return json.loads(REMOTE.read_text()) if REMOTE.exists() else {}


def dump(rpc_name, **fields):
    folder = os.environ.get("TF_LOG_SDK_PROTO_DATA_DIR")
    if folder:
        now = time.time_ns() // 1_000_000
        for name, dv in fields.items():
            Path(folder, f"{now}_{rpc_name}_{name}.msgpack").write_bytes(dv.msgpack)


class Provider(rpc.ProviderServicer):
    def GetProviderSchema(self, req, ctx):
        return pb.GetProviderSchema.Response(
            provider=S(block=S.Block()),
            resource_schemas={
                name: S(
                    block=S.Block(
                        attributes=[attr("id", STR, "c"), attr("name", STR, "r"), *t.attrs], block_types=t.blocks
                    )
                )
                for name, t in TYPES.items()
            },
        )

    def ValidateProviderConfig(self, req, ctx):
        return pb.ValidateProviderConfig.Response()

    def ValidateResourceConfig(self, req, ctx):
        return pb.ValidateResourceConfig.Response()

    def ConfigureProvider(self, req, ctx):
        return pb.ConfigureProvider.Response()

    def StopProvider(self, req, ctx):
        return pb.StopProvider.Response()

    def UpgradeResourceState(self, req, ctx):
        return pb.UpgradeResourceState.Response(upgraded_state=encode(json.loads(req.raw_state.json)))

    def ReadResource(self, req, ctx):
        with LOCK:
            stored = load().get(decode(req.current_state)["id"])
        return pb.ReadResource.Response(new_state=encode(stored and TYPES[req.type_name].read(stored)))

    def ImportResourceState(self, req, ctx):
        found = pb.ImportResourceState.ImportedResource(type_name=req.type_name, state=encode(load()[req.id]))
        return pb.ImportResourceState.Response(imported_resources=[found])

    def PlanResourceChange(self, req, ctx):
        t, prior, planned = TYPES[req.type_name], decode(req.prior_state), decode(req.proposed_new_state)
        if planned is not None:
            if prior is None:
                planned["id"] = UNKNOWN
            planned = t.plan(prior, planned, decode(req.config))
        out = encode(planned)
        dump(
            "PlanResourceChange",
            Request_Config=req.config,
            Request_PriorState=req.prior_state,
            Request_ProposedNewState=req.proposed_new_state,
            Response_PlannedState=out,
        )
        return pb.PlanResourceChange.Response(planned_state=out, legacy_type_system=t.legacy)

    def ApplyResourceChange(self, req, ctx):
        t, prior, planned = TYPES[req.type_name], decode(req.prior_state), decode(req.planned_state)
        with LOCK:
            remote, new = load(), None
            if planned is None:
                remote.pop(prior["id"], None)
            else:
                planned["id"] = prior["id"] if prior else f"{req.type_name[4:]}/{planned['name']}"
                if t.is_unique and not prior and planned["id"] in remote:
                    error = pb.Diagnostic(severity=pb.Diagnostic.ERROR, summary="It already exists")
                    return pb.ApplyResourceChange.Response(new_state=encode(None), diagnostics=[error])
                remote[planned["id"]] = t.write(prior, copy.deepcopy(planned))
                new = t.applied(planned, remote[planned["id"]])
            REMOTE.write_text(json.dumps(remote, indent=1))
        return pb.ApplyResourceChange.Response(new_state=encode(new), legacy_type_system=t.legacy)
