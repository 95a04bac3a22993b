"""MiniStack, an AWS emulator, in a subprocess on loopback."""

import datetime
import ipaddress
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

LAUNCHER = Path(__file__).with_name("emulator_launcher.py")


class Emulator:
    """`env` points AWS clients at it. `iam=True` enforces IAM, and serves `tls_url` for the CDK.

    `extra_env` reaches the emulator and its Lambda functions.
    """

    def __init__(self, iam=False, extra_env=None):
        self.iam = iam
        self.tls_url = None
        self._extra_env = extra_env or {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="memcroft-emulator-"))
        self.log = self._folder / "log"
        port, tls_port = _free_ports(2)
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MEMCROFT_DYNAMODB_READ_SECONDS": "60",
        }
        settings = {
            **os.environ,
            **self.env,
            "AUTH": str(self.iam).lower(),
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "IOT_MTLS_ENABLED": "0",
            "LAMBDA_EXECUTOR": "local",
            "SFTP_ENABLED": "0",
            "TMPDIR": str(self._folder),
            **self._extra_env,
        }
        command = [sys.executable, str(LAUNCHER), str(port)]
        if self.iam:
            self.certificate = _write_certificate(self._folder)
            self.tls_url = f"https://127.0.0.1:{tls_port}"
            trust = dict.fromkeys(("AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"), str(self.certificate))
            self.env |= {"AWS_ENDPOINT_URL": self.tls_url, **trust}
            command.append(str(tls_port))
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env=settings,
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_for(port)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # Its Lambda workers share its process group.
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process.stdin.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _wait_for(self, port):
        give_up = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < give_up:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return
            time.sleep(0.05)
        raise RuntimeError(f"The emulator did not start:\n{self.log.read_text()}")


def _free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _write_certificate(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    return folder / "certificate.pem"
