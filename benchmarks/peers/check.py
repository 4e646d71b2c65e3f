"""`driftlog check` of a clean stack of the real AWS provider, on moto, against the tool's own commands."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator

from moto.server import ThreadedMotoServer

from benchmarks.peers.rig import Figure, Rig, milliseconds, paired
from tests.support.daemon import DRIFTLOG
from tests.support.programs import require
from tests.support.providers import PLUGINS

PAIRS = 7
CONFIGURATION = """
provider "aws" {
  region = "eu-west-1"
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count      = 3
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.${count.index}.0/24"
}

resource "aws_security_group" "web" {
  vpc_id = aws_vpc.main.id
}

resource "aws_ssm_parameter" "vpc" {
  name  = "/network/vpc"
  type  = "String"
  value = aws_vpc.main.id
}

data "aws_caller_identity" "current" {}

output "account" {
  value = data.aws_caller_identity.current.account_id
}
"""


def check(rig: Rig) -> Iterator[Figure]:
    folder, tool, moto = rig.new_folder(), require("terraform"), ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    (folder / "main.tf").write_text(CONFIGURATION)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto.start()
    env = {"PATH": os.environ["PATH"], "HOME": str(rig.new_folder()), "CHECKPOINT_DISABLE": "1"}
    env |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}", "AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "DRIFTLOG_TERRAFORM": tool}

    def run(*words: str) -> None:
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{words} exited {done.returncode}.\n{done.stdout}{done.stderr}")

    try:
        with rig.daemon() as daemon:
            env |= daemon.env
            run(tool, "init", f"-plugin-dir={PLUGINS}")
            run(*DRIFTLOG, "apply", "--stack", "aws", "--auto-approve")
            commands = (
                [*DRIFTLOG, "check", "--stack", "aws"],
                [tool, "plan", "-out=plan"],
                [tool, "show", "-json", "plan"],
            )
            times = [[milliseconds(run, *it) for it in commands] for _ in range(PAIRS)]
    finally:
        moto.stop()
    yield paired("check, against `plan` and `show -json`", 1.05, [(ours, plan + show) for ours, plan, show in times])
    yield paired("the same, against `plan` alone", None, [(ours, plan) for ours, plan, _ in times])
