"""An OIDC issuer, a proxy and a certificate authority, all on loopback."""

import datetime
import http.client
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE = "https://driftlog.example.com"


class Server:
    """Answers every request with what `answer` returns: a status, a body and any headers as pairs."""

    def __init__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def reply(self):
                status, body, *headers = outer.answer(self)
                self.send_response(status)
                for name, value in headers:
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = do_LOCK = do_UNLOCK = reply

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Issuer(Server):
    """It also hands out tokens as a GitHub runner does, at /job."""

    def __init__(self):
        super().__init__()
        self.keys, self.asked, self.is_away = {"first": rsa.generate_private_key(65537, 2048)}, [], False

    def token(self, kid="first", key=None, algorithm="RS256", **claims):
        usual = {"iss": self.url, "aud": AUDIENCE, "exp": time.time() + 300, "sub": "repo:acme/app:ref:main"}
        usual |= {"repository": "acme/app", "repository_owner": "acme", "ref": "refs/heads/main"}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, self.keys[kid] if key is None else key, algorithm, {"kid": kid})

    def answer(self, request):
        self.asked.append(request.path)
        url = urlsplit(request.path)
        if self.is_away:
            return 502, b""
        if url.path == "/job":
            query = parse_qs(url.query)
            assert request.headers["Authorization"] == "Bearer runner" and query["api-version"] == ["2"]
            document = {"value": self.token(aud=query["audience"][0])}
        elif url.path == "/keys":
            as_jwk = jwt.get_algorithm_by_name("RS256").to_jwk
            document = {"keys": [as_jwk(key.public_key(), True) | {"kid": kid} for kid, key in self.keys.items()]}
        else:
            document = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        return 200, json.dumps(document).encode()


class Proxy(Server):
    def __init__(self, port, prefix, *, strips):
        super().__init__()
        self._port, self._prefix, self._strips = port, prefix, strips

    def answer(self, request):
        if not request.path.startswith(f"{self._prefix}/"):
            return 502, b""
        path = request.path.removeprefix(self._prefix) if self._strips else request.path
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPConnection("127.0.0.1", self._port)
        try:
            upstream.request(request.command, path, body, dict(request.headers))
            reply = upstream.getresponse()
            return reply.status, reply.read()
        finally:
            upstream.close()


def write_certificates(folder):
    """`ca.pem`, and `cert.pem` for the name localhost alone, each with its key."""
    now, keys = (
        datetime.datetime.now(datetime.UTC),
        {it: ec.generate_private_key(ec.SECP256R1()) for it in ("ca", "cert")},
    )
    for name, key in keys.items():
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=name == "ca", path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
            .sign(keys["ca"], hashes.SHA256())
        )
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        write_key(folder / f"{name}.key", key, serialization.NoEncryption())
    write_key(folder / "locked.key", keys["cert"], serialization.BestAvailableEncryption(b"passphrase"))


def write_key(path, key, encryption):
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption))
