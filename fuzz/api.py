"""schemathesis on the OpenAPI document: `python -m fuzz.api sqlite|postgres SCHEMATHESIS [its options]`."""

import subprocess
import sys

from fuzz.daemons import own_daemon
from tests.support.files import send_case

# A generated destination would make the daemon call a generated URL.
LEFT_OUT = "^/v1/(webhooks|deliveries/)"
# A stack that has something in it, and no long poll.
PINNED = '[parameters]\n"query.stack" = "fuzz/main"\n"path.stack" = "other"\n"query.wait" = 0\n'


def main(engine, program, *options):
    with own_daemon(engine) as daemon:
        list(send_case(daemon, "late-computed", "fuzz"))
        (daemon.folder / "schemathesis.toml").write_text(PINNED)
        command = [
            *(program, "run", f"{daemon.url}/openapi.json", "--header", f"Authorization: Bearer {daemon.token}"),
            *("--exclude-path-regex", LEFT_OUT, "--checks", "not_a_server_error", "--phases", "coverage,fuzzing"),
        ]
        return subprocess.run([*command, *options], cwd=daemon.folder).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
