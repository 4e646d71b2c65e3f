"""Resource addresses, as Terraform writes them."""

import re

from store.values.paths import quote

_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')
_PROVIDER = re.compile(r'provider\["([^"]+)"\]')
_OLD_PROVIDER = re.compile(r"(?:module\.[^.]+\.)*provider\.([^.]+)")


def resource_address(module: str, mode: str, resource_type: str, name: str) -> str:
    return f"{module}{'.' if module else ''}{'data.' if mode == 'data' else ''}{resource_type}.{name}"


def instance_address(resource: str, key: int | str | None) -> str:
    if key is None:
        return resource
    return f"{resource}[{quote(key) if isinstance(key, str) else key}]"


def shown_address(module: str, address: str, key: int | str | None) -> str:
    """In the state that `show -json` gives, Terraform 0.12 leaves the module and the key out of an address."""
    if module and not address.startswith("module."):
        address = f"{module}.{address}"
    return address if address.endswith("]") else instance_address(address, key)


def without_keys(address: str) -> str:
    """`module.m[0].r.n["a"]` as the configuration and a state's `dependencies` name it: `module.m.r.n`."""
    return _KEY.sub("", address)


def provider_address(reference: str) -> str:
    """`host/namespace/type` from a state's `module.m.provider["host/namespace/type"].alias`, or 0.12's bare type."""
    found = _PROVIDER.search(reference) or _OLD_PROVIDER.match(reference)
    return found[1] if found else reference
