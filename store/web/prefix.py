"""The path under which a proxy shows the daemon."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec.structs import replace

from store.errors import SetupError
from store.settings import Settings

_PREFIX = re.compile(r"(/(?!\.\.?(/|\Z))[A-Za-z0-9._~-]+)*")


def with_prefix(settings: Settings, paths: Iterable[str]) -> Settings:
    """Normalise `path_prefix` to "" or "/like/this", and make `public_url` end in it. `paths` are the routes' own."""
    origin, public_path = _split(settings.public_url) if settings.public_url else (None, "")
    given = settings.path_prefix.strip("/")
    if given and public_path and given != public_path:
        raise SetupError(f"`path_prefix` is /{given}, but the path of `public_url` is /{public_path}. Give only one")
    prefix = f"/{given or public_path}".rstrip("/")
    if not _PREFIX.fullmatch(prefix):
        raise SetupError(
            f"{prefix!r} is not a path prefix: use letters, digits, '.', '_', '~' and '-', as in /driftlog"
        )
    # Routes answer with the prefix and without, so it must not be mistaken for the start of one.
    if prefix and (first := prefix.split("/")[1]) in {path.split("/")[1] for path in paths}:
        raise SetupError(f"the path prefix cannot begin with /{first}, as the daemon's own routes do")
    return replace(settings, path_prefix=prefix, public_url=origin and origin + prefix)


def _split(url: str) -> tuple[str, str]:
    problem = SetupError("`public_url` must look like https://HOST or https://HOST/PREFIX")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise problem from None
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise problem
    return f"{parts.scheme}://{parts.netloc}", parts.path.strip("/")
