"""Each case runs through the plain tool and through driftlog. Both must end the same way, and leave the same state."""

import json
from typing import NamedTuple

import pytest

from tests.pipeline.configurations import FAILING, STABLE, data
from tests.support.programs import missing, require
from tests.support.providers import INSTALL, PINNED, PLUGINS
from tests.support.terraform import Workspace, install_lab_provider

pytestmark = pytest.mark.sqlite_only
BOTH = ("terraform", "tofu")
TWO = STABLE + data("b", '"two"')
SIZED = 'variable "size" { default = "small" }\n' + data("a", "var.size")


class Case(NamedTuple):
    """`steps` are applied in turn: each is the files to write, and then the arguments of the apply."""

    steps: list[tuple[dict[str, str], list[str]]]
    tools: tuple[str, ...] = BOTH
    env: tuple[tuple[str, str], ...] = ()
    init: tuple[str, ...] = ()
    saved: bool = False
    fails: bool = False


def main(text, *arguments):
    return {"main.tf": text}, list(arguments)


def provider(name):
    source = f"{next(PLUGINS.glob('*/hashicorp'), PLUGINS).parent.name}/hashicorp/{name}"
    return f'terraform {{\n required_providers {{\n {name} = {{ source = "{source}" }}\n }}\n}}\n'


def needing(variable):
    return variable + (
        'resource "terraform_data" "a" {\n lifecycle {\n precondition {\n condition = var.token == "given"\n'
        ' error_message = "This step got the default."\n }\n }\n}\n'
    )


EPHEMERAL = needing('variable "token" {\n type = string\n ephemeral = true\n default = ""\n}\n')
EPHEMERAL_JSON = {"v.tf.json": json.dumps({"variable": {"token": {"ephemeral": True, "default": ""}}})}
MODULE = 'module "m" { source = "./modules/${var.flavour}" }\n'
BLUE = {"modules/blue/main.tf": STABLE, "blue.tfvars": 'flavour = "blue"\n'}
CONSTANT = {"main.tf": 'variable "flavour" {\n type = string\n const = true\n}\n' + MODULE, **BLUE}
EARLY = {"main.tf": 'variable "flavour" {}\n' + MODULE, **BLUE}
FLAVOUR = ("-var-file=blue.tfvars",)
WRITE_ONLY = (
    provider("tls").replace("required_providers {", 'required_providers {\n lab = { source = "example.com/lab/lab" }')
    + 'ephemeral "tls_private_key" "key" { algorithm = "ED25519" }\n'
    + 'resource "lab_password" "a" {\n name = "a"\n value_wo = ephemeral.tls_private_key.key.private_key_pem\n}\n'
)
ACTION = provider("local") + 'action "local_command" "greet" {\n config { command = "true" }\n}\n'
TRIGGERED = ACTION + (
    'resource "terraform_data" "a" {\n input = "one"\n lifecycle {\n action_trigger {\n events = [after_create]\n'
    " actions = [action.local_command.greet]\n }\n }\n}\n"
)
FORGET = "removed {\n from = terraform_data.b\n%s}\n"
IMPORT = 'import {\n to = terraform_data.a\n id = "known"\n}\nresource "terraform_data" "a" {}\n'
KEYS = data("m", '{ true = "a", "1.5" = "b" }') + data(
    "a", "[terraform_data.m.input[true], terraform_data.m.input[1.5]]"
)

CASES = {
    "variables": Case([main(SIZED, "-var", "size=a b=c", "--parallelism", "1", "-lock-timeout=5s", "-no-color")]),
    "arguments from the environment": Case([main(SIZED)], env=(("TF_CLI_ARGS_apply", "-var 'size=from env'"),)),
    "ephemeral by -var": Case([main(EPHEMERAL, "-var=token=given")]),
    "ephemeral by TF_VAR, in JSON": Case(
        [({"main.tf": needing("")} | EPHEMERAL_JSON, [])], env=(("TF_VAR_token", "given"),)
    ),
    "ephemeral with a saved plan": Case([main(EPHEMERAL, "-var=token=given")], saved=True),
    "a constant in a source": Case([(CONSTANT, list(FLAVOUR))], ("terraform",), init=FLAVOUR),
    "a constant in a saved plan": Case([(CONSTANT, list(FLAVOUR))], ("terraform",), init=FLAVOUR, saved=True),
    "a variable in a source": Case([(EARLY, list(FLAVOUR))], ("tofu",), init=FLAVOUR),
    "a variable in a saved plan": Case([(EARLY, list(FLAVOUR))], ("tofu",), init=FLAVOUR, saved=True),
    "write-only from an ephemeral resource": Case([main(WRITE_ONLY)]),
    "override files": Case([({"main.tf": STABLE, "a_override.tf": data("a", '"other"')}, [])]),
    "forget": Case([main(TWO), main(STABLE + FORGET % "lifecycle { destroy = false }\n")]),
    "import": Case([main(IMPORT)]),
    "moved": Case(
        [main(STABLE), main(data("c", '"one"') + "moved {\n from = terraform_data.a\n to = terraform_data.c\n}\n")]
    ),
    "actions": Case([main(TRIGGERED), main(TRIGGERED, "-invoke=action.local_command.greet")], ("terraform",)),
    "scalar steps": Case([main(KEYS)]),
    "target, replace and destroy": Case(
        [
            main(TWO, "-target", "terraform_data.b"),
            main(TWO, "-replace=terraform_data.b"),
            main(TWO, "-destroy", "-target=terraform_data.a"),
        ]
    ),
    "exclude": Case([main(TWO, "-exclude=terraform_data.b", "-concise")], ("tofu",)),
    "chdir": Case([({"sub/main.tf": SIZED, "sub/a.tfvars": 'size = "large"\n'}, ["-var-file=a.tfvars"])]),
    "state files": Case(
        [main(STABLE, "-state=in.tfstate"), main(TWO, "-state=in.tfstate", "-state-out=out.tfstate", "-backup=-")]
    ),
    "a failure": Case([main(STABLE + FAILING)], fails=True),
    "a flag that is none": Case([main(STABLE, "-no-such-flag")], fails=True),
}


def run(space, case, apply):
    """Returns whether each apply worked, and the states at the end."""
    worked = []
    space.env |= dict(case.env)
    for number, (files, arguments) in enumerate(case.steps):
        chdir = ["-chdir=sub"] if "sub/main.tf" in files else []
        for name, text in files.items():
            space.write(text, name)
        if number == 0:
            install_lab_provider(space.home)
            space.run(*chdir, "init", f"-plugin-dir={PLUGINS}", f"-plugin-dir={space.home}", *case.init)
        if case.saved:
            space.run("plan", "-out=saved", *arguments)
            arguments = [*(it for it in arguments if "token" in it), "saved"]
        worked.append(apply(chdir, arguments))
    return worked, {str(it.relative_to(space.folder)): contents(it) for it in space.folder.rglob("*.tfstate")}


def contents(state_file):
    instances = (
        ((it.get("module"), it["type"], it["name"]), instance)
        for it in json.loads(state_file.read_text())["resources"]
        for instance in it["instances"]
    )
    return {
        address: (it.get("status"), {name: value for name, value in it["attributes"].items() if name != "id"})
        for address, it in instances
    }


@pytest.mark.parametrize(("name", "tool"), [(name, tool) for name, case in CASES.items() for tool in case.tools])
def test_driftlog_ends_as_the_plain_tool_does(name, tool, daemon, stack, tmp_path):
    if not all(any(PLUGINS.glob(f"*/*/{it}/{PINNED[it]}")) for it in ("local", "tls")):
        missing(f"the providers are not installed: run `{INSTALL}`")
    case = CASES[name]
    plain, wrapped = (Workspace(tmp_path / it, require(tool), daemon, stack) for it in ("plain", "wrapped"))

    def by_itself(chdir, arguments):
        return plain.run(*chdir, "apply", "-auto-approve", *arguments, expect=None).returncode == 0

    def through_driftlog(chdir, arguments):
        done = wrapped.driftlog("apply", "--auto-approve", "--", *chdir, *arguments, expect=1 if case.fails else 0)
        assert "goes without" not in done.stderr
        return done.returncode == 0

    expected = run(plain, case, by_itself)
    assert expected[0] == [not case.fails] * len(case.steps)
    assert case.fails or any(expected[1].values())
    assert run(wrapped, case, through_driftlog) == expected
    assert case.fails or wrapped.event_types("drift.*") == []
