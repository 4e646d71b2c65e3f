"""A plan's configuration, where a part of it cannot be read."""

import json

import msgspec
import pytest

from store.terraform.configuration import Configuration
from store.values.codec import MAX_DEPTH


def configuration(root):
    return Configuration(msgspec.Raw(json.dumps({"root_module": root})))


def thing(name, size):
    return {"address": f"lab_thing.{name}", "expressions": {"size": {"constant_value": size}}}


def test_an_expression_past_a_limit_costs_only_its_own_resource():
    deep = json.loads("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1))
    read = configuration({"resources": [thing("deep", deep), thing("plain", 3)]})
    assert read.declares("lab_thing.deep")
    assert not read.origin("lab_thing.deep", ("size",)).written
    assert read.origin("lab_thing.plain", ("size",)).literal == 3


@pytest.mark.parametrize("root", [None, [], {"resources": {}}, {"resources": [7]}, {"module_calls": {"m": []}}])
def test_an_unknown_shape_tells_nothing(root):
    read = configuration(root)
    assert not read.declares("lab_thing.a")
    assert not read.origin("output.a", ()).written
    assert read.exports("module.m.lab_thing.a", ("id",)) == ()
