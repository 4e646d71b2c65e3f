"""What a check may see of its watcher's environment, and what the log may see of a check."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from store.errors import BadRequestError
from store.settings import WatchEntry

log = logging.getLogger(__name__)

ALLOWED = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "TF_CLI_CONFIG_FILE", "CHECKPOINT_DISABLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
_NEVER = ("DRIFTLOG_", "PG")
_OWN_SECRETS = ("DRIFTLOG_KEY", "DRIFTLOG_ADMIN_TOKEN", "DRIFTLOG_TOKEN", "DRIFTLOG_DATABASE")
_SHORTEST_SECRET = 6
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)[^\s\"']+=[^\s\"']+")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|[╷│╵\x00-\x1f\x7f-\x9f]")
_LOGGED_CHARACTERS = 2000


def allowed(env: Mapping[str, str], patterns: Collection[str] = ALLOWED) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if not name.startswith(_NEVER) and any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def given_to(entry: WatchEntry, env: Mapping[str, str], own_secrets: Iterable[str | None]) -> dict[str, str]:
    """What an entry adds to the allowed names. The watcher's own secrets stay behind under any name."""
    for name in (*entry.env, *entry.pass_env):
        if name.startswith(_NEVER):
            raise BadRequestError(f"{name} is never given to a check: DRIFTLOG_* and PG* belong to the daemon")
    for name, value in entry.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise BadRequestError(f"{name!r} cannot be set in an environment")
    if missing := [name for name in entry.pass_env if not set(name) & set("*?[") and name not in env]:
        raise BadRequestError(f"`pass_env` names {missing[0]}, which is not set")
    own = {it.strip() for it in (*own_secrets, *map(env.get, _OWN_SECRETS)) if it and it.strip()}
    given = allowed(env, entry.pass_env) | entry.env
    for name, value in list(given.items()):
        if any(it == value or (len(it) >= _SHORTEST_SECRET and it in value) for it in own):
            log.warning(
                "checks of %s do not get %s, for it holds a secret of driftlog's own", entry.stack or entry.path, name
            )
            del given[name]
    return given


def for_log(text: str, secrets: Iterable[str]) -> str:
    """The end of what a tool said, on one line. Tools wrap their errors, so a secret's words may be anywhere."""
    text = " ".join(_DECORATION.sub(" ", text).split())
    for secret in sorted({" ".join(it.split()) for it in secrets}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "(hidden)")
    return _URL_SECRETS.sub("(hidden)", text)[-_LOGGED_CHARACTERS:]
