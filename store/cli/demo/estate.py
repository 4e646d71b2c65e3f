"""A small estate to explore: recorded runs of real Terraform, most with the AWS provider against moto.

The archive holds the files that Terraform wrote, and `steps.json`, which says in what order to upload them.
"""

import io
import json
import tarfile
from importlib.resources import files

from store.pipeline.uploads.client import Client

ROUTES = {"schema": "schemas", "state": "states", "plan": "plans", "apply": "applies"}


def load(client: Client) -> None:
    with tarfile.open(fileobj=io.BytesIO((files(__package__) / "estate.tar.xz").read_bytes())) as archive:
        contents = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
    for step in json.loads(contents["steps.json"]):
        client.upload(f"/v1/{ROUTES[step['send']]}", step["query"], contents[step["file"]])
