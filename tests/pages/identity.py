"""An identity provider on loopback, as strict about the code flow as a real one."""

import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.access.support import Issuer

CLIENT, SECRET = "driftlog", "client-secret"


class IdentityProvider(Issuer):
    """Whoever comes is signed in at once, with the claims in `person`. With None, they decline."""

    def __init__(self):
        super().__init__()
        self.person, self._codes = None, {}

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path == "/authorize":
            return self._authorize(dict(parse_qsl(url.query)))
        if url.path == "/token":
            form = request.rfile.read(int(request.headers["Content-Length"])).decode()
            return self._redeem(dict(parse_qsl(form)), request.headers["Authorization"])
        status, body = super().answer(request)
        if url.path.endswith("openid-configuration") and status == 200:
            endpoints = {"authorization_endpoint": f"{self.url}/authorize", "token_endpoint": f"{self.url}/token"}
            body = json.dumps(json.loads(body) | endpoints).encode()
        return status, body

    def _authorize(self, asked):
        if (asked["client_id"], asked["response_type"], asked["code_challenge_method"]) != (CLIENT, "code", "S256"):
            return 400, b""
        self._codes[code := secrets.token_hex(8)] = asked
        answer = {"code": code} if self.person else {"error": "access_denied"}
        return 302, b"", ("Location", f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}")

    def _redeem(self, form, authorization):
        asked = self._codes.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        client = "Basic " + base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode()
        given = proof, form["redirect_uri"], authorization
        if given != (asked.get("code_challenge"), asked.get("redirect_uri"), client):
            return 400, b'{"error": "invalid_grant"}'
        claims = {"aud": CLIENT, "sub": "person-1", "nonce": asked["nonce"]} | self.person
        return 200, json.dumps({"id_token": self.token(**claims), "token_type": "Bearer"}).encode()
