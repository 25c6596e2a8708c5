"""A small authority, and the certificates that it signs. All are made by the openssl program."""
import functools
import ssl
import subprocess
import tempfile
from pathlib import Path

FOLDER = tempfile.TemporaryDirectory(prefix="eagerd-certificates-")
AUTHORITY = "basicConstraints=critical,CA:TRUE"
EC = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def openssl(*words):
    return subprocess.run(["openssl", *map(str, words)], check=True, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL).stdout


class Signed:
    """`path` is the certificate, `chain` that with its intermediate, and `key` its key. Without an
    `issuer` it signs itself."""

    def __init__(self, name, issuer, extensions, kind=EC, days=2, folder=None):
        folder = folder or Path(tempfile.mkdtemp(dir=FOLDER.name))
        self.path, self.chain, self.key = (folder / f"{x}.pem" for x in ("own", "chain", "key"))
        (folder / "extensions").write_text(extensions)
        openssl("req", "-new", "-newkey", *kind, "-nodes", "-keyout", self.key, "-subj",
                f"/CN={name}", "-out", folder / "request")
        signer = ("-CA", issuer.path, "-CAkey", issuer.key) if issuer else ("-key", self.key)
        openssl("x509", "-req", "-in", folder / "request", *signer, "-days", days, "-extfile",
                folder / "extensions", "-out", self.path)
        self.chain.write_text(self.path.read_text() + (issuer.path.read_text() if issuer else ""))

    def lines(self):
        return f"SSLCertificateFile {self.chain}\nSSLCertificateKeyFile {self.key}\n"

    def der(self):
        return ssl.PEM_cert_to_DER_cert(self.path.read_text())


@functools.cache
def root():
    return Signed("root", None, AUTHORITY)


@functools.cache
def intermediate():
    return Signed("intermediate", root(), AUTHORITY)


@functools.cache
def signed(name="localhost", edition=1, **options):
    """Each edition has a key of its own. It is for 127.0.0.1 too."""
    return Signed(name, intermediate(), f"subjectAltName=DNS:{name},IP:127.0.0.1", **options)


def context(*protocols, version=None):
    """A client's, which trusts the root alone."""
    made = ssl.create_default_context(cafile=root().path)
    made.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    if protocols:
        made.set_alpn_protocols(protocols)
    if version:
        made.minimum_version = made.maximum_version = version
    return made
