"""The `[[watch]]` entries that check again what a scan found."""

import json
import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from store.pipeline.setup.terragrunt import is_unit
from store.scan.run import Scanned

# A scan has its user's whole environment, and a check only what its entry names.
_FOR_PROVIDERS = (
    *("AWS_*", "ARM_*", "AZURE_*", "GOOGLE_*", "CLOUDSDK_*", "KUBE*", "HELM_*", "VAULT_*", "CONSUL_*", "GITHUB_TOKEN"),
    *("CLOUDFLARE_*", "TF_VAR_*", "TF_TOKEN_*", "TF_HTTP_*", "TF_ENCRYPTION", "TF_PLUGIN_CACHE_DIR", "SSH_AUTH_SOCK"),
)
_HEAD = """# Run these checks with `driftlog serve --config FILE`, or elsewhere with `driftlog watch --config FILE`.
# To check what is merged, put `git = "URL"` in place of `folder`. Paths are then from the top of that repository.
"""


def watch_entries(
    scanned: Sequence[Scanned], top: Path, file: Path, env: Mapping[str, str], init_arguments: Sequence[str]
) -> tuple[str, int]:
    """Return the file's text and the number of entries. A stack that could not be checked would only fail again."""
    # A Terragrunt unit reads the states of its dependencies.
    has_units = any(is_unit(top / it.stack.path) for it in scanned if it.stack.hosted)
    defaults = {
        "folder": os.path.relpath(top, file.resolve().parent),
        "interval": "6h",
        "pass_env": [glob for glob in _FOR_PROVIDERS if any(fnmatchcase(name, glob) for name in env)],
        "tool": env.get("DRIFTLOG_TERRAFORM"),
        "init_args": list(init_arguments),
        "reads": sorted({it.stack.name.partition("/")[0] + "*" for it in scanned if it.stack.hosted})
        if has_units
        else [],
    }
    checked = [it.stack for it in scanned if it.judgement]
    tables = [_table("[watch_defaults]", defaults)]
    for stack in checked:
        own = [f"-backend-config={it}" for it in stack.backend_config]
        entry = {
            "stack": stack.name,
            "path": stack.path,
            "workspace": stack.workspace,
            "tool": stack.tool,
            "var_files": list(stack.var_files),
            "init_args": own and [*own, *init_arguments],
        }
        tables.append(_table("[[watch]]", entry))
    return _HEAD + "\n" + "\n".join(tables), len(checked)


def _table(heading: str, values: Mapping[str, object]) -> str:
    """JSON's strings and lists are TOML's too, but for the one character that JSON leaves bare."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value)
    return "\n".join([heading, *lines]).replace("\x7f", "\\u007f") + "\n"
