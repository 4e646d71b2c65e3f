"""The real providers that `.ci/providers.txt` pins, and the names in their schemas."""

import json
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support.programs import missing, require

ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / ".tools/providers/plugins"
PINNED = dict(re.findall(r"^terraform-provider-(\w+)=(.+)$", (ROOT / ".ci/providers.txt").read_text(), re.MULTILINE))
BUILT_IN = "terraform"
INSTALL = "micromamba create -p ./.tools/providers -c conda-forge -f .ci/providers.txt"


def resource_types(provider):
    """Each type's names, as nested dicts that end in a kind of value, such as "string", "map" or "dynamic"."""
    return _digest(provider)[0]


def sensitive_paths(provider):
    """Each type's sensitive paths, without list positions, and with `*` for a map's key."""
    return _digest(provider)[1]


@cache
def _digest(provider):
    """A schema is slow to get and large to keep."""
    (schema,) = _schemas(provider).values()
    sections = {"": schema.get("resource_schemas", {}), "data.": schema.get("data_source_schemas", {})}
    blocks = {mode + name: it["block"] for mode, section in sections.items() for name, it in section.items()}
    return {name: _block(it) for name, it in blocks.items()}, {n: sorted(_sensitive(it)) for n, it in blocks.items()}


def _sensitive(block, prefix=""):
    prefix += "*." if block.get("nesting_mode") == "map" else ""
    block = block.get("block", block)
    for name, it in (block.get("attributes", {}) | block.get("block_types", {})).items():
        if it.get("sensitive"):
            yield prefix + name
        else:
            yield from _sensitive(it.get("nested_type", it), f"{prefix}{name}.")


def _schemas(provider):
    if provider == BUILT_IN:
        return _ask_terraform('resource "terraform_data" "a" {}', "")
    folder = next(PLUGINS.glob(f"*/*/{provider}/{PINNED[provider]}/*"), None)
    if folder is None:
        missing(f"the {provider} provider {PINNED[provider]} is not installed: run `{INSTALL}`")
    # An override needs no `init`, which would hash a program of up to a gigabyte.
    settings = f'provider_installation {{\ndev_overrides {{\n"hashicorp/{provider}" = "{folder}"\n}}\n}}\n'
    return _ask_terraform(f'provider "{provider}" {{}}', settings)


def _ask_terraform(configuration, settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text(configuration)
        Path(folder, "settings.tfrc").write_text(settings)
        env = os.environ | {"TF_CLI_CONFIG_FILE": "settings.tfrc"}
        command = [require("terraform"), "providers", "schema", "-json"]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["provider_schemas"]


def _block(block):
    if block.get("nesting_mode") == "map":
        return "map"
    block = block.get("block", block)
    attributes = {
        name: _block(it["nested_type"]) if "nested_type" in it else _type(it["type"])
        for name, it in block.get("attributes", {}).items()
    }
    return attributes | {name: _block(it) for name, it in block.get("block_types", {}).items()}


def _type(written):
    match written:
        case ["list" | "set", element]:
            return _type(element)
        case ["object", attributes, *_]:
            return {name: _type(it) for name, it in attributes.items()}
        case [kind, _]:
            return kind
    return written
