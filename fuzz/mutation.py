"""Damage that leaves a file valid JSON, so that it reaches the code behind the parser."""

import copy
import json

# JSON texts, for Python would not write some of them.
ODD = [
    *("null", "true", "false", "0", "-1", "1.5", "-0.0", '""', "[]", "{}", "[null]", "[[]]", '{"":null}'),
    *(str(2**31), str(2**63 - 1), str(2**63), str(-(2**64)), "9" * 4000, "9" * 5000),
    *("1e999999999", "1e-999999999", "1e9999999999999999999"),
    *("[" * depth + "]" * depth for depth in (95, 400, 900)),
    '{"a":' * 95 + "1" + "}" * 95,
    *('"0001-01-01T00:00:00+23:59"', '"9999-12-31T23:59:59-23:59"', '"2025-01-01T00:00:00"'),
    *(r'"\u0000"', r'"a\u0000b"', r'"\ud800"', r'"\u001b[2J\n"', '"a[\\""', '"module."', '"."', '"*"', '"²"'),
    '"a.b[' + "9" * 5000 + ']"',
    json.dumps("".join(chr(0x4E00 + at * 7919 % 20000) for at in range(4000))),
]
_HOLE = "\0hole"
# Most fields are attributes, whose values the readers pass through. These are the ones that they act on.
_NAMING = ("address", "addr", "type", "name", "mode", "module", "provider", "provider_name", "index_key", "id")
_TIMES = ("timestamp", "@timestamp")


def mutated(body, random, *, lines=False):
    """One field replaced, dropped, doubled, renamed or copied from elsewhere."""
    document = [json.loads(line) for line in body.splitlines()] if lines else json.loads(body)
    places = list(_places(document))
    if not places:
        return body
    by_key = {}
    for place in places:
        by_key.setdefault(place[1], []).append(place)
    favoured = [key for key in (*_NAMING, *_TIMES) if key in by_key]
    parent, key = random.choice(by_key[random.choice(favoured if favoured and random.random() < 0.3 else [*by_key])])
    odd = random.choice([it for it in ODD if it[0] == '"'] if _keeps_type(parent[key], random) else ODD)
    match random.randrange(8):
        case 0:
            del parent[key]
        case 1 if isinstance(parent, list):
            parent.append(parent[key])
        case 1 if odd[0] == '"':
            parent[json.loads(odd)] = parent.pop(key)
        case 2:
            other, other_key = random.choice(random.choice([places, by_key[key]]))
            parent[key] = copy.deepcopy(other[other_key])
        case _:
            parent[key] = _HOLE
    text = "\n".join(map(json.dumps, document)) if lines else json.dumps(document)
    return text.replace(json.dumps(_HOLE), odd).encode()


def _keeps_type(value, random):
    return isinstance(value, str) and random.random() < 0.7


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
