"""The daemon's TOML file. Every setting is a field here, with its default."""

import difflib
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from store.errors import SetupError
from store.text import decode_text

Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0, le=366 * 86400)]
Pause = Annotated[float, Meta(ge=0, le=86400)]
LeaseSeconds = Annotated[float, Meta(ge=1, le=3600)]
Word = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")]
FileName = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*\Z")]
WebhookFormat = Literal["standard", "slack", "teams", "pagerduty"]

MAX_FILE_BYTES = 10 * 2**20
MAX_WATCHES = 2000
MAX_PROVIDER_FILES = 100
_ALIKE = 0.6
_DISPLACES = {"folder": ("git", "ref"), "git": ("folder",), "interval": ("cron", "timezone"), "cron": ("interval",)}
T = TypeVar("T")


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Limits(Section, frozen=True, kw_only=True):
    body_megabytes: Count = 512
    stalled_upload_seconds: Seconds = 60
    uploads_in_flight: Count = 512
    megabytes_in_flight: Count = 1024
    open_streams: Count = 1000
    failed_sign_ins_per_minute: Count = 60
    slow_reader_seconds: Seconds = 30
    idle_connection_seconds: Seconds = 120
    # By default there is one for each core, from two to eight.
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    worker_megabytes: Annotated[int, Meta(ge=256, le=2**24)] = 4096
    judging_seconds: Seconds = 600


class Delivery(Section, frozen=True, kw_only=True):
    timeout_seconds: Seconds = 15
    first_retry_seconds: Seconds = 0.5
    longest_retry_seconds: Seconds = 3600
    give_up_seconds: Seconds = 3 * 86400
    keep_delivered_seconds: Seconds = 7 * 86400
    keep_failed_seconds: Seconds = 30 * 86400


class Webhook(Section, frozen=True, kw_only=True):
    """`_env` names an environment variable that holds the value, and `_file` a file."""

    name: str
    format: WebhookFormat = "standard"
    url: str | None = None
    url_env: str | None = None
    url_file: str | None = None
    secret_env: str | None = None
    secret_file: str | None = None
    routing_key_env: str | None = None
    routing_key_file: str | None = None
    types: tuple[str, ...] | None = None
    stacks: tuple[str, ...] | None = None
    causes: tuple[str, ...] | None = None
    min_severity: str | None = None
    remind_seconds: Seconds | None = None
    digest: str | None = None
    timezone: str | None = None


class Checks(Section, frozen=True, kw_only=True):
    name: Word | None = None
    at_once: Annotated[int, Meta(ge=1, le=64)] = 2
    poll_seconds: Annotated[float, Meta(ge=0.05, le=3600)] = 5
    lease_seconds: LeaseSeconds = 120
    replan_delay_seconds: Pause = 120
    confirm_seconds: Pause = 120
    retry_seconds: Pause = 60
    replan_overdue_seconds: Seconds = 1800
    check_overdue_seconds: Seconds = 3600
    stale_lock_seconds: Seconds = 3 * 3600
    unrecorded_apply_seconds: Seconds = 600
    unapplied_source_seconds: Seconds = 86400


class WatchEntry(Section, frozen=True, kw_only=True):
    stack: str | None = None
    folder: str | None = None
    git: str | None = None
    path: str | None = None
    ref: str | None = None
    workspace: Word | None = None
    reads: Annotated[tuple[Word, ...], Meta(max_length=99)] = ()
    cron: Word | None = None
    timezone: Word | None = None
    interval: float | str | None = None
    timeout: float | str = "30m"
    tool: str | None = None
    variables: dict[str, Any] = {}
    var_files: tuple[str, ...] = ()
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()
    init_args: tuple[str, ...] = ()
    ignore_variables: Annotated[tuple[Word, ...], Meta(max_length=100)] | None = None
    confirm: bool | None = None
    prove_fixes: bool = False
    adopt: bool = False


class Egress(Section, frozen=True, kw_only=True):
    proxy: str | None = None
    # Globs of the hosts that are reached without it.
    direct: Annotated[tuple[Word, ...], Meta(max_length=100)] = ()


class Tls(Section, frozen=True, kw_only=True):
    cert: str | None = None
    key: str | None = None
    # A private authority behind `public_url`, for the daemon's own checks to trust.
    ca: str | None = None


class OidcRule(Section, frozen=True, kw_only=True):
    claims: dict[str, str]
    scopes: Annotated[tuple[str, ...], Meta(min_length=1)]
    stacks: Annotated[tuple[Word, ...], Meta(min_length=1, max_length=100)]


class Oidc(Section, frozen=True, kw_only=True):
    issuer: Word
    audience: Word
    # The life of the token that a job gets in exchange.
    token_seconds: Annotated[float, Meta(ge=1, le=86400)] = 4 * 3600
    rules: Annotated[tuple[OidcRule, ...], Meta(min_length=1)]


class SignInGroup(Section, frozen=True, kw_only=True):
    group: Word
    scopes: Annotated[tuple[str, ...], Meta(min_length=1)]
    stacks: Annotated[tuple[Word, ...], Meta(min_length=1, max_length=100)]


class SignIn(Section, frozen=True, kw_only=True):
    issuer: Word
    client_id: Word
    client_secret_env: Word | None = None
    request_scopes: tuple[Word, ...] = ("openid", "email", "profile")
    name_claim: Word = "email"
    groups_claim: Word = "groups"
    groups: Annotated[tuple[SignInGroup, ...], Meta(min_length=1, max_length=1000)]


class Settings(Section, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:8750"
    data: str | None = None
    database: str | None = None
    # The address that people use, for links in alerts.
    public_url: str | None = None
    path_prefix: str = ""
    trusted_proxies: tuple[str, ...] = ()
    tls: Tls = Tls()
    egress: Egress = Egress()
    oidc: tuple[Oidc, ...] = ()
    sign_in: SignIn | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    provider_files: Annotated[tuple[FileName, ...], Meta(max_length=MAX_PROVIDER_FILES)] = ()
    limits: Limits = Limits()
    delivery: Delivery = Delivery()
    checks: Checks = Checks()
    watch: Annotated[tuple[WatchEntry, ...], Meta(max_length=MAX_WATCHES)] = ()
    watch_defaults: WatchEntry = WatchEntry()
    # Not a setting: where these were read from.
    file: str | None = msgspec.field(default=None, name="_file")
    webhooks: tuple[Webhook, ...] = ()

    @property
    def folder(self) -> Path:
        """What the paths in the file are relative to."""
        return Path(self.file).absolute().parent if self.file else Path.cwd()


def read_settings(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    return read_toml(path, Settings, lambda document: _with_watch_defaults(document) | {"_file": str(path)})


def _with_watch_defaults(document: dict[str, Any]) -> dict[str, Any]:
    defaults, entries = document.get("watch_defaults"), document.get("watch")
    if not (isinstance(defaults, dict) and isinstance(entries, list) and all(isinstance(it, dict) for it in entries)):
        return document
    if "stack" in defaults and "{path}" not in str(defaults["stack"]):
        raise ValueError("`watch_defaults.stack` would give every entry one name. Put {path} in it")
    return document | {"watch": [_filled(entry, defaults) for entry in entries]}


def _filled(entry: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged. An entry with a source or a schedule of its own does not also get the other kind."""
    displaced = {name for key in entry for name in _DISPLACES.get(key, ())}
    filled = {key: value for key, value in defaults.items() if key not in displaced} | entry
    tables = (key for key, value in entry.items() if isinstance(value, dict) and isinstance(defaults.get(key), dict))
    return filled | {key: defaults[key] | entry[key] for key in tables}


def read_toml(path: Path, shape: type[T], complete: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> T:
    text = read_text_file(path, MAX_FILE_BYTES)
    try:
        document = tomllib.loads(text)
        _refuse_mistakes(document, inspect.type_info(shape), "", setting_names(inspect.type_info(shape)))
        return msgspec.convert(complete(document), shape, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SetupError(f"{path}: {str(error).replace('`$.', '`')}") from None


def read_text_file(path: Path, limit: int) -> str:
    """A file that a person wrote, as any editor on any system saves it."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise SetupError(f"{path} is larger than the limit of {limit // 2**20} MB")
        return re.sub(r"\r\n?", "\n", decode_text(content))
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SetupError(f"{path} is neither UTF-8 nor UTF-16: save it as UTF-8") from None


def nearest(name: str, names: list[str], cutoff: float = 0.5) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower().replace("-", "_"), names, 1, cutoff)), None)


def _refuse_mistakes(value: Any, kind: inspect.Type, where: str, names: list[str]) -> None:
    """Those for which msgspec would not say what is right."""
    name = where.removesuffix(".")
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            _refuse_mistakes(value, member, where, names)
    elif isinstance(kind, inspect.LiteralType) and value not in kind.values:
        raise ValueError(f"`{name}` cannot be {value!r}. Choose one of: {', '.join(map(str, kind.values))}")
    elif isinstance(kind, inspect.CollectionType):
        if isinstance(value, dict) and isinstance(kind.item_type, inspect.StructType):
            raise ValueError(f"`{name}` is a list of tables. Head each with [[{name}]], in double brackets")
        for item in value if isinstance(value, list) else ():
            _refuse_mistakes(item, kind.item_type, where, names)
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = _fields(kind)
        for key, member in value.items():
            if key not in fields:
                meant = "` or `".join(_suggestions(key, where, list(fields), names))
                raise ValueError(f"`{where}{key}` is not a setting. Did you mean `{meant}`?")
            _refuse_mistakes(member, fields[key], f"{where}{key}.", names)


def _suggestions(key: str, where: str, siblings: list[str], names: list[str]) -> list[str]:
    """A key under the wrong table is as common as a misspelt one, and some keys could be either."""
    places = {name.rpartition(".")[2]: name for name in reversed(names)}
    sibling, anywhere = nearest(key, siblings, _ALIKE), nearest(key, list(places), _ALIKE)
    found = [where + sibling] if sibling else []
    if anywhere and anywhere not in siblings:
        found.append(places[anywhere])
    return found or [where + str(nearest(key, siblings, 0))]


def _fields(kind: inspect.StructType) -> dict[str, inspect.Type]:
    return {field.name: field.type for field in kind.fields if field.encode_name != "_file"}


def setting_names(kind: inspect.Type | None = None, where: str = "") -> list[str]:
    kind = kind or inspect.type_info(Settings)
    if isinstance(kind, inspect.UnionType):
        return [name for member in kind.types for name in setting_names(member, where)]
    if isinstance(kind, inspect.CollectionType):
        return setting_names(kind.item_type, where)
    fields = _fields(kind) if isinstance(kind, inspect.StructType) else {}
    return [name for key, it in fields.items() for name in (where + key, *setting_names(it, f"{where}{key}."))]
