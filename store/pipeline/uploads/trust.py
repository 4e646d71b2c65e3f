"""Which certificates a client accepts from the daemon."""

import re
import ssl
from pathlib import Path

import msgspec

from store.errors import SetupError
from store.text import decode_text

MAX_FILE_BYTES = 2**20
_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}[A-Za-z0-9+/=\\s]+{ssl.PEM_FOOTER}", re.ASCII)


class Trust(msgspec.Struct, frozen=True):
    """The certificates to trust are given as PEM text. With none, the usual authorities are trusted."""

    ca: str | None = None
    # The very certificate, whatever names it holds: the daemon reaches itself by an address that is not among them.
    pinned: str | None = None

    def verification(self) -> ssl.SSLContext | bool:
        if not (self.pinned or self.ca):
            return True
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.pinned or self.ca)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = not self.pinned
        return context


def read_certificates(path: Path, what: str) -> str:
    """Returns only the certificates, for the file may hold a key too."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise SetupError(f"{what} {path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
    text = re.sub(r"\r\n?", "\n", decode_text(content, errors="replace"))
    found = "".join(f"{it}\n" for it in _CERTIFICATE.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError):
        raise SetupError(f"{what} {path} holds no certificate in PEM form") from None
    return found
