"""Seeded states and plans that look like real ones: about 2 kB an instance, and about 10:1 under zstd."""

import json
import random
import textwrap
import uuid
from typing import Any

Json = dict[str, Any]

PROVIDER = "registry.terraform.io/hashicorp/aws"
TERRAFORM_VERSION = "1.15.5"
_TYPE = "aws_instance"
_TEAMS = ("payments", "search", "identity", "platform", "billing", "growth")
_SIZES = ("t3.micro", "t3.large", "m6i.large", "m6i.xlarge", "c7g.large", "r6i.2xlarge")
_MARK = "RESOURCES"


class Estate:
    """A stack's resources. Terraform writes the indented form, and OpenTofu the compact one."""

    def __init__(self, resources: int, *, compact: bool = False, seed: int = 1) -> None:
        self._random, self._compact = random.Random(seed), compact
        self.serial, self.lineage = 1, str(uuid.UUID(int=self._random.getrandbits(128)))
        self._attributes = [self._new_attributes(number) for number in range(resources)]
        self._rendered = [self._render(number) for number in range(resources)]

    def change(self, share: float = 0.01) -> None:
        """Move to the next serial, with that share of the instances edited."""
        self.serial += 1
        count = len(self._attributes)
        for number in self._random.sample(range(count), max(1, round(count * share))):
            attributes = self._attributes[number]
            attributes["instance_type"] = self._random.choice(_SIZES)
            attributes["tags"]["Release"] = self._hex(12)
            attributes["user_data"] = self._hex(40)
            self._rendered[number] = self._render(number)

    def state(self) -> bytes:
        header = {"version": 4, "terraform_version": TERRAFORM_VERSION, "serial": self.serial, "lineage": self.lineage}
        outputs = {"first": {"value": self._attributes[0]["id"], "type": "string"}}
        frame = self._dump(header | {"outputs": outputs, "resources": _MARK, "check_results": None})
        listed = b"[%b]" % b",".join(self._rendered) if self._compact else b"[\n%b\n  ]" % b",\n".join(self._rendered)
        return frame.encode().replace(f'"{_MARK}"'.encode(), listed) + b"\n"

    def plan(self, *, updates: int = 0, drifted: int = 0, timestamp: str = "2025-01-31T09:00:00Z") -> bytes:
        """`show -json` of a plan that updates the first few instances, or undoes their drift, and leaves the rest."""
        stored = self._attributes
        before = [it | {"instance_type": "x2gd.metal"} if number < drifted else it for number, it in enumerate(stored)]
        after = [it | {"monitoring": True} if number < updates else it for number, it in enumerate(stored)]
        drift = [_who(number) | {"change": _change(stored[number], before[number])} for number in range(drifted)]
        changes = [_who(number) | {"change": _change(old, after[number])} for number, old in enumerate(before)]
        configured = [
            _who(number) | {"expressions": {name: {"constant_value": it[name]} for name in ("ami", "instance_type")}}
            for number, it in enumerate(after)
        ]
        document = {
            "format_version": "1.2",
            "terraform_version": TERRAFORM_VERSION,
            "planned_values": _values(after),
            "resource_changes": changes,
            **({"resource_drift": drift} if drift else {}),
            "prior_state": {"format_version": "1.0", "values": _values(before)},
            "configuration": {"root_module": {"resources": configured}},
            "timestamp": timestamp,
            "applyable": bool(updates or drifted),
            "complete": True,
            "errored": False,
        }
        return json.dumps(document, separators=(",", ":")).encode()

    def _dump(self, document: Json) -> str:
        return json.dumps(document, separators=(",", ":")) if self._compact else json.dumps(document, indent=2)

    def _render(self, number: int) -> bytes:
        instance = {
            "schema_version": 1,
            "attributes": self._attributes[number],
            "sensitive_attributes": [],
            "private": "eyJzY2hlbWFfdmVyc2lvbiI6IjEifQ==",
        }
        who = {"mode": "managed", "type": _TYPE, "name": f"node_{number}", "provider": f'provider["{PROVIDER}"]'}
        text = self._dump(who | {"instances": [instance]})
        return (text if self._compact else textwrap.indent(text, "    ")).encode()

    def _hex(self, digits: int) -> str:
        return f"{self._random.getrandbits(4 * digits):0{digits}x}"

    def _new_attributes(self, number: int) -> Json:
        pick, identifier = self._random, f"i-{self._hex(17)}"
        address, team = f"10.{pick.randrange(256)}.{pick.randrange(256)}.{pick.randrange(256)}", pick.choice(_TEAMS)
        disk = {"device_name": "/dev/xvda", "encrypted": True, "iops": 3000, "volume_id": f"vol-{self._hex(17)}"}
        return {
            "ami": f"ami-{self._hex(17)}",
            "arn": f"arn:aws:ec2:eu-west-1:123456789012:instance/{identifier}",
            "associate_public_ip_address": False,
            "availability_zone": f"eu-west-1{pick.choice('abc')}",
            "cpu_core_count": pick.choice((1, 2, 4, 8)),
            "disable_api_termination": False,
            "ebs_optimized": True,
            "iam_instance_profile": f"{team}-{self._hex(26)}",
            "id": identifier,
            "instance_state": "running",
            "instance_type": pick.choice(_SIZES),
            "metadata_options": [{"http_endpoint": "enabled", "http_tokens": "required"}],
            "monitoring": False,
            "primary_network_interface_id": f"eni-{self._hex(17)}",
            "private_dns": f"ip-{address.replace('.', '-')}.eu-west-1.compute.internal",
            "private_ip": address,
            "root_block_device": [disk | {"volume_size": pick.choice((20, 50, 100)), "volume_type": "gp3"}],
            "source_dest_check": True,
            "subnet_id": f"subnet-{self._hex(17)}",
            "tags": {"Name": f"{team}-{number}", "Release": self._hex(12), "Team": team},
            "tenancy": "default",
            "user_data": self._hex(40),
            "vpc_security_group_ids": [f"sg-{self._hex(17)}"],
        }


def _who(number: int) -> Json:
    name = f"node_{number}"
    return {"address": f"{_TYPE}.{name}", "mode": "managed", "type": _TYPE, "name": name, "provider_name": PROVIDER}


def _change(before: Json, after: Json) -> Json:
    marks: Json = {"after_unknown": {}, "before_sensitive": {}, "after_sensitive": {}}
    return {"actions": ["no-op" if before == after else "update"], "before": before, "after": after} | marks


def _values(instances: list[Json]) -> Json:
    listed = [_who(number) | {"values": it, "sensitive_values": {}} for number, it in enumerate(instances)]
    return {"root_module": {"resources": listed}}
