"""Serving TLS from given certificates."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from store.errors import SetupError
from store.pipeline.uploads.trust import Trust, read_certificates
from store.settings import Settings


@dataclass(frozen=True)
class Served:
    context: ssl.SSLContext | None
    # How the daemon's own checks know it.
    trust: Trust


def load_tls(settings: Settings) -> Served:
    given = (settings.tls.cert, settings.tls.key, settings.tls.ca)
    cert, key, ca = (settings.folder / Path(name).expanduser() if name else None for name in given)
    authority = read_certificates(ca, "the CA file") if ca else None
    if cert is None and key is None:
        return Served(None, Trust(ca=authority))
    if cert is None or key is None:
        raise SetupError(
            "TLS needs both a certificate and its key: --tls-cert and --tls-key, or `cert` and `key` in [tls]"
        )
    chain = read_certificates(cert, "the TLS certificate")
    own = chain[: chain.index(ssl.PEM_FOOTER)] + ssl.PEM_FOOTER
    return Served(_context(cert, key), Trust(ca=authority, pinned=own))


def _context(cert: Path, key: Path) -> ssl.SSLContext:
    def refuse_passphrase() -> NoReturn:
        raise SetupError(f"the TLS key {key} has a passphrase. Give a copy without one: openssl pkey -in KEY -out COPY")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(cert, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise SetupError(f"the TLS key {key} is not the key of the first certificate in {cert}") from None
        problem = error.reason or "both must be PEM files, and the key a private one"
        raise SetupError(f"cannot serve {cert} with the TLS key {key}: {problem}") from None
    except OSError as error:
        raise SetupError(f"cannot read the TLS key {key}: {error.strerror}") from None
    return context
