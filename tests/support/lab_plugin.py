"""Runs the lab provider as Terraform's plugin.

Terraform starts a provider several times for each plan, and Python's imports would be most of a test's time. So the
plugin is a shell script that asks one process, which has done the imports, to fork a provider for it.
"""

import base64
import datetime
import os
import socketserver
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tf.gen import tfplugin_pb2_grpc as rpc

from tests.support.lab_provider import Provider


def certificate():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    cert = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
        .add_extension(x509.BasicConstraints(True, None), True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        cert.public_bytes(pem),
        cert.public_bytes(serialization.Encoding.DER),
    )


KEY, CERTIFICATE, DER = certificate()


class Plugin(socketserver.StreamRequestHandler):
    """The script sends its folder and the folder for dumps. The provider ends when the script does."""

    def handle(self):
        folder, dumps = (os.fsdecode(self.rfile.readline()[:-1]) for _ in range(2))
        os.chdir(folder)
        os.environ["TF_LOG_SDK_PROTO_DATA_DIR"] = dumps
        done = threading.Event()
        shutdown = grpc.unary_unary_rpc_method_handler(lambda request, context: done.set() or b"")
        controller = grpc.method_handlers_generic_handler("plugin.GRPCController", {"Shutdown": shutdown})
        server = grpc.server(ThreadPoolExecutor(4), [controller])
        rpc.add_ProviderServicer_to_server(Provider(), server)
        with tempfile.TemporaryDirectory(prefix="lab-plugin-") as sockets:
            server.add_secure_port(f"unix:{sockets}/s", grpc.ssl_server_credentials([(KEY, CERTIFICATE)]))
            server.start()
            self.wfile.write(b"1|6|unix|%s/s|grpc|%s\n" % (sockets.encode(), base64.b64encode(DER).rstrip(b"=")))
            threading.Thread(target=self._wait_for_hang_up, args=[done]).start()
            done.wait()
        os._exit(0)  # Terraform waits for each provider to end.

    def _wait_for_hang_up(self, done):
        with suppress(ConnectionError):
            self.request.recv(1)
        done.set()


class Forker(socketserver.ForkingTCPServer):
    request_queue_size = 64
    max_children = 1000
    parent = os.getppid()

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.parent:
            sys.exit()


if __name__ == "__main__":
    forker = Forker(("127.0.0.1", 0), Plugin)
    print(forker.server_address[1], flush=True)
    forker.serve_forever()
