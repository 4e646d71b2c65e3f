"""From the claims of a verified OIDC token to what its bearer may do."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from store.errors import BadRequestError, ForbiddenError
from store.events.envelope import check_stack_name
from store.log.columns import is_glob, matches
from store.service.access import SCOPES, Principal, check_stack_pattern
from store.settings import Oidc, OidcRule, SignIn, SignInGroup

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_MAX_NAME = 200
# These sign for anyone with an account, so a rule must say whose jobs it means.
_OWNER_CLAIMS = {
    "https://token.actions.githubusercontent.com": (
        *("repository", "repository_owner", "repository_id", "repository_owner_id", "enterprise", "workflow_ref"),
        "sub",
    ),
    "https://gitlab.com": ("project_path", "namespace_path", "project_id", "namespace_id", "sub"),
}
# GitHub runs these on the default branch's ref, although anyone who opens a pull request can set them off.
_OUTSIDERS_EVENTS = ("pull_request_target", "workflow_run", "issue_comment")
_GITHUB = re.compile(r"https://token\.actions\.[^/]+(/.*)?|https://.*/_services/token")
_WHOLE_OWNER = re.compile(r"[^*?/]+/")


def check_rule(issuer: str, rule: OidcRule) -> None:
    if not any(glob.strip("*?/:") for glob in rule.claims.values()):
        raise BadRequestError(
            "`claims` must narrow down who is meant: this rule would let in all whom the issuer knows"
        )
    owners = _OWNER_CLAIMS.get(issuer, ())
    if owners and not any(_names_owner(rule.claims.get(name, "*")) for name in owners):
        raise BadRequestError(
            f"{issuer} signs for anyone, so `claims` must name the owner in full in one of {', '.join(owners)}"
        )
    _check_rights(rule)


def check_group(group: SignInGroup) -> None:
    if {"read", "admin"}.isdisjoint(group.scopes):
        raise BadRequestError("the pages need the scope `read`")
    _check_rights(group)


def _check_rights(rule: OidcRule | SignInGroup) -> None:
    if unknown := [scope for scope in rule.scopes if scope not in SCOPES]:
        raise BadRequestError(f"{unknown[0]!r} is not a scope. They are {', '.join(SCOPES)}")
    for pattern in rule.stacks:
        check_stack_pattern(_PLACEHOLDER.sub("CLAIM", pattern))


def rule_warning(issuer: str, rule: OidcRule) -> str | None:
    """Warn of a rule that lets too many GitHub workflows write.

    It is not refused, for such a rule was once the documented one.
    """
    if not _GITHUB.fullmatch(issuer) or {"state:write", "admin"}.isdisjoint(rule.scopes):
        return None
    # An environment has its own protection rules, which decide who may run in it.
    if rule.claims.get("environment", "*").strip("*") or ":environment:" in rule.claims.get("sub", ""):
        return None
    if events := [it for it in _OUTSIDERS_EVENTS if matches(it, [rule.claims.get("event_name", "*")])]:
        return (
            f"it lets jobs of {', '.join(events)} write state. They have the default branch's `ref`, and a pull"
            ' request from anyone can set them off. Add `event_name = "push"` or a protected `environment` to `claims`'
        )
    return None


def principal_for(entry: Oidc, claims: Mapping[str, Any], *, name_issuer: bool) -> Principal:
    """Give the bearer the access of the first rule that fits.

    Joining two would lend the scopes of one to the stacks of the other.
    """
    origin = f"{urlsplit(entry.issuer).netloc}:" if name_issuer else ""
    name = "".join(it if it.isprintable() else "?" for it in f"oidc:{origin}{claims['sub']}"[:_MAX_NAME])
    for rule in entry.rules:
        if all(any(matches(it, [glob]) for it in _texts(claims.get(key))) for key, glob in rule.claims.items()):
            stacks = tuple(_filled(pattern, claims) for pattern in rule.stacks)
            scopes = frozenset(scope for scope in SCOPES if scope in rule.scopes)
            return Principal(name, scopes, stacks, exchange_seconds=entry.token_seconds)
    raise ForbiddenError(f"the OIDC token of {name!r} is valid, but no rule for {entry.issuer} fits its claims")


def person_for(settings: SignIn, claims: Mapping[str, Any]) -> Principal:
    """The first of a person's groups gives the scopes. Each other that has those scopes too adds its stacks."""
    # An address that nobody verified could be anyone's.
    is_doubtful = settings.name_claim == "email" and claims.get("email_verified") in (False, "false")
    [known_as, *_] = (not is_doubtful and _texts(claims.get(settings.name_claim))) or [str(claims["sub"])]
    name = "".join(it if it.isprintable() else "?" for it in f"oidc:{known_as}"[:_MAX_NAME])
    if not (own := _texts(claims.get(settings.groups_claim))):
        raise ForbiddenError(
            f"the identity provider named no group of {known_as} in the claim `{settings.groups_claim}`"
        )
    if not (groups := [it for it in settings.groups if it.group in own]):
        raise ForbiddenError(f"{known_as} is in none of the groups that may sign in here")
    scopes = frozenset(scope for scope in SCOPES if scope in groups[0].scopes)
    alike = (it for it in groups if "admin" in it.scopes or scopes.issubset(it.scopes))
    return Principal(name, scopes, tuple(dict.fromkeys(_filled(glob, claims) for it in alike for glob in it.stacks)))


def _names_owner(glob: str) -> bool:
    return not is_glob(glob) or bool(_WHOLE_OWNER.match(glob))


def _texts(value: Any) -> list[str]:
    members = value if isinstance(value, list) else [value]
    return [it if isinstance(it, str) else str(it).lower() for it in members if isinstance(it, str | int)]


def _filled(pattern: str, claims: Mapping[str, Any]) -> str:
    def value(found: re.Match[str]) -> str:
        texts = _texts(claims.get(found[1]))
        try:
            # A stack's name holds no wildcard, so a value that is one stands only for itself.
            return check_stack_name(texts[0] if len(texts) == 1 else "")
        except BadRequestError:
            raise ForbiddenError(f"the claim {found[1]!r} is missing, or cannot be part of a stack's name") from None

    return _PLACEHOLDER.sub(value, pattern)
