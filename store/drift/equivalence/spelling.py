"""Text in another layout: spacing, quoting and encoding."""

import base64
import re

from store.drift.equivalence.traits import AttributeTraits

_PEM = re.compile(r"\s*-----BEGIN [A-Z0-9 ]+-----")
_SSH_KEY = re.compile(r"\s*((?:ssh|ecdsa|sk)-\S+) ([A-Za-z0-9+/=]+)(?: [^\n]*+)?\s*")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{6,}={0,2}")
_URL_SAFE = str.maketrans("-_", "+/", "\r\n")
_QUOTED_OR_SPACE = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)|\s+""")
_SPACE_AROUND_SIGN = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)| ?([,;(){}=]) ?""")


def same_key_material(left: str, right: str, traits: AttributeTraits) -> bool | None:
    if _PEM.match(left) and _PEM.match(right):
        return "".join(left.split()) == "".join(right.split())
    one, other = _SSH_KEY.fullmatch(left), _SSH_KEY.fullmatch(right)
    if one and other:
        return one[2] == other[2] and one[1] == other[1]
    whole = one or other
    return (whole is not None and _is_wrapped(right if one else left, whole[1] + whole[2])) or None


def _is_wrapped(text: str, key: str) -> bool:
    """Tell whether the text is the key broken over lines, with at most a comment after it."""
    *lines, last = text.strip().splitlines() or [""]
    return "".join("".join(lines).split() + last.split()[:1]) == key


def same_but_encoded(left: str, right: str, traits: AttributeTraits) -> bool | None:
    """Tell whether one text is the base64 of the other, or both are the same base64 in different layouts."""
    plain, encoded = sorted((left, right), key=len)
    if len(plain) > 3 and base64.b64encode(plain.encode()).decode() == encoded:
        return True
    one, other = left.translate(_URL_SAFE), right.translate(_URL_SAFE)
    # Without padding on either side, nothing says that this is base64.
    padded = any(it.endswith("=") and _BASE64.fullmatch(it) for it in (one, other))
    return (padded and one.rstrip("=") == other.rstrip("=")) or None


def squeezed(text: str) -> str:
    """Drop case, and separators beside a letter. One between digits is kept, because `1-10` is not `11-0`."""
    return re.sub(r"(?<=[a-z])[ _-]+|(?<![ _])[ _]+(?=[a-z])", "", text.strip().lower())


def spaced(text: str) -> str:
    """Collapse white space to one space, and drop it around punctuation. Quoted text is left as it is."""
    collapsed = _QUOTED_OR_SPACE.sub(lambda found: found[1] or " ", text.strip())
    return _SPACE_AROUND_SIGN.sub(lambda found: found[1] or found[2], collapsed)


def trimmed_lines(text: str) -> str:
    """Drop the white space at the end of each line. Indentation stays, because it may be syntax."""
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


def query(text: str) -> str:
    if "--" in text or "#" in text or "//" in text:
        return trimmed_lines(text)  # A line break ends a comment.
    return spaced(text).removesuffix(";")


def txt_record(text: str) -> str:
    """Join a TXT record, which DNS cuts into quoted strings when it is long."""
    quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return (text[1:-1] if quoted else text).replace('" "', "").replace('""', "")


def comma_list(text: str) -> str:
    return ",".join(sorted(item.strip() for item in text.split(",")))
