"""A daemon behind TLS, and a folder whose `cloud` block or `remote` backend names it."""

import hashlib
import json
import os
import pty
import subprocess

from tests.access.support import write_certificates
from tests.support.daemon import Daemon
from tests.support.forking import run_driftlog
from tests.support.terraform import Workspace

CONFIG = """
log_level = "debug"
public_url = "https://localhost:{port}/driftlog"
tls = {{ cert = "cert.pem", key = "cert.key", ca = "ca.pem" }}
"""


def start_over_tls(folder, database=None, config=lambda daemon: ""):
    daemon = Daemon(folder, database, config="")
    write_certificates(folder)
    daemon.hostname, daemon.ca = f"localhost:{daemon.port}", str(folder / "ca.pem")
    daemon.url = daemon.http.base_url = f"https://{daemon.hostname}/driftlog"
    daemon.env |= {"DRIFTLOG_URL": daemon.url, "DRIFTLOG_CA_FILE": daemon.ca}
    (folder / "driftlog.toml").write_text(CONFIG.format(port=daemon.port) + config(daemon))
    return daemon.start()


class CloudFolder(Workspace):
    """Only the plain tool gets credentials and the authority here. driftlog must pass on its own."""

    def __init__(self, root, tool, daemon, organization):
        super().__init__(root, tool, daemon, None)
        self.organization = organization

    def use(self, workspaces, kind="cloud"):
        settings = f'hostname = "{self.daemon.hostname}"\norganization = "{self.organization}"'
        self.write(f"terraform {{\n{kind} {{\n{settings}\nworkspaces {{\n{workspaces}\n}}\n}}\n}}\n", "backend.tf")
        return self

    def run(self, *arguments, expect=0, answer="", token=None, env=None):
        given = {f"TF_TOKEN_{self.daemon.hostname}": token or self.daemon.token, "SSL_CERT_FILE": self.daemon.ca}
        words = [self.tool, *arguments]
        env = self.env | given | {"TF_CLI_ARGS": "-no-color"} | (env or {})
        done = subprocess.run(words, cwd=self.folder, env=env, input=answer, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def log_in(self, token, env):
        """The tool reads a token only from a terminal."""
        ours, theirs = pty.openpty()
        env = self.env | {"SSL_CERT_FILE": self.daemon.ca} | env
        words = [self.tool, "login", self.daemon.hostname]
        with subprocess.Popen(words, cwd=self.folder, env=env, stdin=theirs, stdout=subprocess.PIPE) as tool:
            for answer in ("yes", token):
                said = b""
                while b"Enter a value" not in said:
                    more = tool.stdout.read1()
                    assert more, said
                    said += more
                os.write(ours, f"{answer}\n".encode())
            assert tool.wait(60) == 0, tool.stdout.read()
        os.close(ours)
        os.close(theirs)

    def workspaces(self):
        return self.run("workspace", "list").stdout.replace("*", "").split()

    def driftlog(self, command, *arguments, expect=0, env=None):
        done = run_driftlog([command, *arguments], self.env | (env or {}), cwd=self.folder, input="")
        assert done.returncode == expect, done.stdout + done.stderr
        return done


class Cloud:
    """Plays the tool's side of the workspace API."""

    def __init__(self, daemon, stack, token=None):
        self.daemon, self.stack, self.http = daemon, stack, daemon.client(token or daemon.token)
        organization, name = stack.split("/")
        self.by_name = f"/v1/tfe/organizations/{organization}/workspaces/{name}"
        made = daemon.post(self.by_name.rpartition("/")[0], json={"data": {"attributes": {"name": name}}})
        self.path = f"/v1/tfe/workspaces/{made['data']['id']}"

    def act(self, action):
        return self.http.post(f"{self.path}/actions/{action}")

    def announce(self, body, **changes):
        known = {name: json.loads(body)[name] for name in ("serial", "lineage")}
        attributes = known | {"md5": hashlib.md5(body).hexdigest()} | changes
        return self.http.post(f"{self.path}/state-versions", json={"data": {"attributes": attributes}})

    def url_for(self, body, **changes):
        return self.announce(body, **changes).json()["data"]["attributes"]["hosted-state-upload-url"]

    def put(self, url, body):
        return self.daemon.client(None).put(url, content=body)

    def write(self, body, **changes):
        assert self.put(self.url_for(body, **changes), body).status_code == 200

    def read(self):
        current = self.http.get(f"{self.path}/current-state-version").json()["data"]["attributes"]
        return self.http.get(current["hosted-state-download-url"]).content
