"""A real `terraform apply` through driftlog, and through Terraform's own `pg` backend."""

import os
import subprocess
from collections.abc import Callable, Iterator

from benchmarks.peers.rig import Figure, Rig, milliseconds, paired, settle
from tests.support.programs import require

PAIRS = 15
# 300 resources of 10 kB in the state, of which `round` changes three.
CONFIGURATION = """
variable "round" {}

resource "terraform_data" "item" {
  count = 300
  input = join("", [for part in range(38) : sha512("${count.index} ${part} ${count.index < 3 ? var.round : 0}")])
}
"""


def applies(rig: Rig) -> Iterator[Figure]:
    with rig.daemon() as daemon:
        http = dict.fromkeys(
            ("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS"), f"{daemon.url}/state/a"
        )
        ours = _workspace(rig, "http", http | {"TF_HTTP_USERNAME": "bench", "TF_HTTP_PASSWORD": daemon.token})
        theirs = _workspace(rig, "pg", {"PG_CONN_STR": f"{rig.cluster.new_database()}?sslmode=disable"})
        settle(daemon)
        pairs = []
        for number in range(1, PAIRS + 1):
            times = {apply: milliseconds(apply, number) for apply in (ours, theirs)[:: 1 if number % 2 else -1]}
            pairs.append((times[ours], times[theirs]))
        newest = daemon.get("/v1/versions")["versions"][0]
        assert (newest["updated"], round(newest["size"] / 1e6)) == (3, 3)
        yield paired("real `terraform apply`, 1% of 300 resources", 1.05, pairs)


def _workspace(rig: Rig, backend: str, settings: dict[str, str]) -> Callable[[int], None]:
    folder, env = rig.new_folder(), os.environ | settings | {"CHECKPOINT_DISABLE": "1"}
    (folder / "main.tf").write_text(f'terraform {{\n  backend "{backend}" {{}}\n}}\n{CONFIGURATION}')

    def run(*arguments: str) -> None:
        subprocess.run([require("terraform"), *arguments], cwd=folder, env=env, check=True, capture_output=True)

    def apply(number: int) -> None:
        run("apply", "-auto-approve", f"-var=round={number}")

    run("init")
    apply(0)
    return apply
