"""JSON, YAML and XML held in strings, and the many ways to write one access policy."""

import re
from collections.abc import Collection
from decimal import Decimal, InvalidOperation
from urllib.parse import unquote
from xml.etree import ElementTree

import yaml

from store.errors import UnreadableError
from store.values.codec import MAX_DEPTH, parse_value
from store.values.equality import canonical
from store.values.model import SetValue, Value

# Past this a YAML or XML document is compared as text. Services refuse far smaller ones.
MAX_MARKUP_LENGTH = 256_000
_MAX_XML_DEPTH = MAX_DEPTH // 2

_ROOT_ARN = re.compile(r"arn:[\w-]+:iam::(\d{12}):root")
_CONDITION_KEY = re.compile(r"[A-Za-z0-9-]+:\w+")
_OPTIONAL_IN_POLICY = ("Id", "Sid", "Condition", "Principal", "condition", "auditConfigs")
_YAML_KEY = re.compile(r"^[ -]*[\w\"'./-]+:(?: |$)", re.MULTILINE)
_BETWEEN_TAGS = re.compile(r">\s+<")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_documents(left: str, right: str, languages: Collection[str] | None = None) -> tuple[str, Value, Value] | None:
    """Parse both texts, and return the language with both documents. Without `languages`, any language is tried."""
    one, other = read_json(left), read_json(right)
    if one is not None and other is not None:
        return ("json", one, other) if languages is None or {"json", "yaml", "policy"} & {*languages} else None
    if (languages is None or "xml" in languages) and (markup := _read_xml(left)) and (more := _read_xml(right)):
        return "xml", markup, more
    if not ("\n" in left.strip() or "\n" in right.strip() if languages is None else "yaml" in languages):
        return None
    one, other = one or _read_yaml(left), other or _read_yaml(right)
    return None if one is None or other is None else ("yaml", one, other)


def same_markup(left: str, right: str) -> bool:
    """Compare XML as text, because a template that embeds code has bare quotes that no XML parser reads."""
    if not all(
        it.lstrip().startswith("<") and it.rstrip().endswith(">") and "<![CDATA[" not in it for it in (left, right)
    ):
        return False
    one, other = (_BETWEEN_TAGS.sub("><", it.strip()).replace("&quot;", '"') for it in (left, right))
    return one == other and "</" in one


def read_json(text: str) -> Value:
    text = unquote(text) if text.startswith("%7B") else text
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return parse_value(text)
    except UnreadableError:
        return None


def _read_xml(text: str) -> Value:
    # Entities can expand without end.
    if not text.lstrip().startswith("<") or len(text) > MAX_MARKUP_LENGTH or "<!ENTITY" in text:
        return None
    try:
        return _from_element(ElementTree.fromstring(text.strip()), 0)
    except (ElementTree.ParseError, ValueError, LookupError):
        return None


def _from_element(element: ElementTree.Element, depth: int) -> Value:
    if depth > _MAX_XML_DEPTH:
        raise ValueError("nested too deeply")
    # Only the layout between elements is free; white space beside text is content.
    text, tail = (it if it and it.strip() else None for it in (element.text, element.tail))
    children = [_from_element(child, depth + 1) for child in element]
    return {"element": element.tag, "attributes": dict(element.attrib), "text": text, "tail": tail, "inner": children}


def _read_yaml(text: str) -> Value:
    if len(text) > MAX_MARKUP_LENGTH or text.startswith("#!") or not _YAML_KEY.search(text):
        return None
    try:
        if not _is_plain_yaml(text):
            return None
        documents = [_from_node(node) for node in yaml.compose_all(text, _Loader)]
    except (yaml.YAMLError, ValueError):
        return None
    documents = [document for document in documents if document is not None]
    if not documents or not all(isinstance(document, dict | list) for document in documents):
        return None
    if text.startswith("#cloud-config"):
        return {"#cloud-config": documents}
    return documents[0] if len(documents) == 1 else documents


def _is_plain_yaml(text: str) -> bool:
    """Tell whether YAML is safe to load.

    Aliases can expand without end, and deep nesting overflows the parser's stack.
    """
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            return False
    return True


def _from_node(node: yaml.Node) -> Value:
    value: Value
    if isinstance(node, yaml.MappingNode):
        value = {str(key.value): _from_node(member) for key, member in node.value}
    elif isinstance(node, yaml.SequenceNode):
        value = [_from_node(member) for member in node.value]
    else:
        value = _from_scalar(node.tag.rsplit(":", 1)[-1], node.value)
    return {node.tag: value} if node.tag.startswith("!") else value


def _from_scalar(kind: str, text: str) -> Value:
    if kind == "bool":
        return text.lower() in ("true", "yes", "on")
    if kind in ("int", "float") and not re.match(r"0\d", text):
        try:
            return Decimal(text)
        except InvalidOperation:
            return text
    return None if kind == "null" else text


def is_policy(document: Value) -> bool:
    """Tell whether this is an AWS or Google IAM policy, and not another document that shares a key with one."""
    if not isinstance(document, dict):
        return False
    if "Statement" in document:
        return document.keys() <= {"Version", "Id", "Statement"}
    bindings = document.get("bindings")
    if not isinstance(bindings, list) or not document.keys() <= {"bindings", "auditConfigs", "etag", "version"}:
        return False
    return all(isinstance(binding, dict) and "role" in binding for binding in bindings)


def policy_form(value: Value, name: str = "") -> Value:
    """Normalise an IAM policy, in which every list is a set and a lone item is a set of one."""
    if isinstance(value, dict):
        # Condition keys, such as aws:SourceVpc, have no case; the name of a tag after a slash may.
        keys = {key: key.lower() if _CONDITION_KEY.fullmatch(key) else key for key in value}
        if len(set(keys.values())) < len(keys):
            keys = {key: key for key in value}
        members: Value = {keys[key]: policy_form(member, key) for key, member in _policy_members(value).items()}
        return SetValue([members]) if name == "Statement" else members
    if isinstance(value, list):
        items = (policy_form(item) if isinstance(item, dict | list) else _policy_item(item, name) for item in value)
        return SetValue({canonical(item): item for item in items}.values())
    if name == "Effect" and isinstance(value, str):
        return value.capitalize()
    single = name in ("", "Version", "Id", "Sid", "role") or value is None
    return value if single else SetValue([_policy_item(value, name)])


def _policy_members(block: dict[str, Value]) -> dict[str, Value]:
    """Drop a policy block's members that have no effect. An empty list of actions or of condition values has one."""
    members = dict(block)
    principal = members.get("Principal")
    if isinstance(principal, dict):
        members["Principal"] = {kind: who for kind, who in principal.items() if who != []}
    elif principal == "*" and members.get("Effect") == "Allow" and "Resource" in members:
        # Only a resource's policy, where it allows, takes the two alike. A trust policy names no resource.
        members["Principal"] = {"AWS": "*"}
    return {key: it for key, it in members.items() if key not in _OPTIONAL_IN_POLICY or it not in (None, "", {}, [])}


def pattern_form(value: Value, name: str = "") -> Value:
    """Normalise an event pattern, in which every array is a set of alternatives, except a numeric range."""
    if isinstance(value, dict):
        return {key: pattern_form(member, key) for key, member in value.items()}
    return SetValue(map(pattern_form, value)) if isinstance(value, list) and name != "numeric" else value


def _policy_item(item: Value, name: str) -> Value:
    if not isinstance(item, str):
        return canonical(item)
    if name in ("Action", "NotAction"):
        return item.lower()
    root = _ROOT_ARN.fullmatch(item) if name == "AWS" else None
    return root[1] if root else item
