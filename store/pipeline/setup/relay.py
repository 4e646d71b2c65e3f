"""The stand-in that Terragrunt calls in place of the tool. It is run as a script, with the standard library alone."""

import json
import os
import socket
import sys
from pathlib import Path


def main(port: str, key_file: str, binary: str, *words: str) -> int:
    call = {"key": Path(key_file).read_text(), "folder": str(Path.cwd()), "env": dict(os.environ), "words": words}
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.sendall(json.dumps(call, ensure_ascii=False).encode(errors="replace") + b"\n")
        answer = json.loads(connection.makefile("rb").read() or '{"exit": 1}')
    if "env" in answer:
        os.execve(binary, [binary, *words], {**os.environ, **answer["env"]})
    return int(answer["exit"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
