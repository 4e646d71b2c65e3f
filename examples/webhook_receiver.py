"""Receives driftlog's alerts, checks their signatures and prints them. It needs the `standardwebhooks` package.

driftlog webhook add http://127.0.0.1:9000        # prints the secret
WEBHOOK_SECRET=whsec_... python webhook_receiver.py 9000
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

MAX_BYTES = 20_000  # driftlog sends no more.

if "WEBHOOK_SECRET" not in os.environ or not "".join(sys.argv[1:]).isdecimal():
    sys.exit(__doc__)

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
handled: set[str] = set()  # Delivery is at least once. A real receiver keeps these in its database.


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            length = max(0, min(int(self.headers.get("Content-Length", 0)), MAX_BYTES))
            message = webhook.verify(self.rfile.read(length), dict(self.headers))
        except (ValueError, WebhookVerificationError):
            self.send_error(401)
            return
        if self.headers["webhook-id"] not in handled:
            print(message["type"], message["data"].get("stack", ""), flush=True)
            for finding in message["data"].get("findings", []):
                print(" ", finding["address"], finding["path"], finding["cause"], flush=True)
            handled.add(self.headers["webhook-id"])
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
