"""Exit 1 unless every planted drift is found, nothing else is, and the scan is fast enough."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.scan.estate import Stack, build
from tests.support.providers import PLUGINS

REQUIRED = 1.25


def bare(stacks: list[Stack], tool: str, env: dict[str, str], scratch: Path, parallelism: int) -> float:
    """It is told the folders and workspaces, and its providers are only linked."""

    def check(folder: Path) -> None:
        own = env | {"TF_DATA_DIR": str(scratch / folder.name)}
        subprocess.run([tool, "init", "-input=false"], cwd=folder, env=own, check=True, capture_output=True)
        for stack in (it for it in stacks if it.folder == folder):
            words = [tool, "plan", "-input=false", "-lock=false", f"-out={scratch / folder.name}/plan"]
            subprocess.run(
                words, cwd=folder, env=own | {"TF_WORKSPACE": stack.workspace}, check=True, capture_output=True
            )

    began = time.perf_counter()
    with ThreadPoolExecutor(parallelism) as pool:
        list(pool.map(check, dict.fromkeys(it.folder for it in stacks)))
    return time.perf_counter() - began


def scan(repository: Path, env: dict[str, str], data: Path, parallelism: int) -> tuple[float, dict]:
    """It is a first scan, with no daemon, an empty database and an empty provider cache."""
    words = ["scan", repository, "--json", "--parallelism", str(parallelism), "--data", data]
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "store.cli", *words], env=env | {"XDG_CACHE_HOME": f"{data}-cache"}, capture_output=True
    )
    took = time.perf_counter() - began
    if done.returncode != 2:
        sys.exit(f"The scan exited {done.returncode}.\n{done.stderr.decode()}\n{done.stdout.decode()[:3000]}")
    return took, json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=200)
    parser.add_argument("--parallelism", type=int, default=4)
    options, tool = parser.parse_args(), shutil.which("terraform") or sys.exit("terraform is not on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "tfrc").write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{PLUGINS}" }}\n}}\n')
        env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        env |= {"HOME": scratch, "TF_CLI_CONFIG_FILE": str(home / "tfrc"), "CHECKPOINT_DISABLE": "1"}
        stacks, planted = build(home, options.stacks, tool, env)
        # The bare runs go before and after, so that a machine that speeds up or slows down favours neither side.
        before = bare(stacks, tool, env, home / "before", options.parallelism)
        took, inventory = scan(home / "repository", env, home / "data", options.parallelism)
        after = bare(stacks, tool, env, home / "after", options.parallelism)
    found = {(it["stack"], finding["address"]) for it in inventory["stacks"] for finding in it["findings"]}
    checked = {it["stack"] for it in inventory["stacks"] if it["status"] in ("clean", "findings") and not it["pending"]}
    ratio = took / ((before + after) / 2)
    print(f"stacks checked: {len(checked)} of {len(stacks)}, in {len(inventory['problems'])} rows of findings")
    print(f"planted drift found: {len(found & planted)} of {len(planted)}; other findings: {len(found - planted)}")
    print(f"scan {took:.1f} s; bare {before:.1f} s and {after:.1f} s; ratio {ratio:.2f} (required: {REQUIRED})")
    return int(found != planted or checked != {it.name for it in stacks} or ratio > REQUIRED)


if __name__ == "__main__":
    sys.exit(main())
