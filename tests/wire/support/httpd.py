"""Gives one config to Debian's Apache httpd and to eagerd, for the differential tests."""
import base64
import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from client import PATIENCE, Client
from harness import EAGERD, at, bundled, free_port, run, wait_until

MODULE_FOLDER = Path("/usr/lib/apache2/modules")
MODULES = ("mpm_event authz_core authz_host authz_user authn_core authn_file auth_basic dir mime "
           "alias headers rewrite access_compat expires").split()
FOLDERS = ["", "a", "a/b", "a/b/c", "d"]
PATHS = [*(f"/{folder}{tail}" for folder in FOLDERS[1:]
           for tail in ("", "/", "/index.html", "/f.txt")), "/", "/f.txt", "/absent", "/a/absent"]
# Who asks: the source address, and the user with a password.
VISITORS = [("127.0.0.1", None), ("127.0.0.2", None), ("127.0.0.1", "ann"), ("127.0.0.1", "bob")]


def apache2():
    path = shutil.which("apache2", path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, "apache2 is missing; on Debian, install apache2-bin"
    return path


def load(*names):
    return "".join(f"LoadModule {name}_module {MODULE_FOLDER}/mod_{name}.so\n" for name in names)


def block(module, *lines):
    return "\n".join([f"<IfModule {module}>", *lines, "</IfModule>\n"])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Site:
    """Files that hold their own paths, and the user files `anns` and `bobs`. It is not below
    pytest's folder, which httpd cannot enter once it has given up root."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="eagerd-site-"))
        for folder in FOLDERS:
            (self.folder / "www" / folder).mkdir(parents=True)
            for name in "index.html", "f.txt":
                (self.folder / "www" / folder / name).write_text(f"file {folder}/{name}")
        for user in "ann", "bob":
            assert run("htpasswd", "-cbs", self.folder / f"{user}s", user, "pw").returncode == 0
        assert run("chmod", "-R", "a+rX", self.folder).returncode == 0
        self.shared = f'Define SITE "{self.folder}"\nDocumentRoot "{self.folder}/www"\n'

    def close(self):
        shutil.rmtree(self.folder)

    def for_eagerd(self, config):
        return (bundled("static", "auth_basic", "headers") + self.shared
                + at("/", "SetHandler static") + config)

    def refusal(self, config):
        """What `eagerd -t` says against the config, whose lines are those of site.conf; or ""."""
        (self.folder / "site.conf").write_text(config)
        (self.folder / "check.conf").write_text(
            "Listen 127.0.0.1:1\nServerName main.test\n" + self.for_eagerd("Include site.conf\n"))
        result = run(EAGERD, "-t", "-f", self.folder / "check.conf")
        return result.stderr.replace(f"{self.folder}/", "") if result.returncode else ""

    @contextlib.contextmanager
    def httpd(self, config):
        """Gives the port of a running httpd."""
        port, log = free_port(), self.folder / "httpd.log"
        (self.folder / "httpd.conf").write_text(
            load(*MODULES) + f"Listen 127.0.0.1:{port}\nServerName main.test\nPidFile httpd.pid\n"
            f"DefaultRuntimeDir .\nErrorLog {log}\nTypesConfig /etc/mime.types\nStartServers 1\n"
            "User nobody\nGroup nogroup\nMaxKeepAliveRequests 0\n" + self.shared + config)
        with open(log, "w") as output:
            process = subprocess.Popen([apache2(), "-d", self.folder, "-f", "httpd.conf", "-X"],
                                       stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, "httpd's start")
            assert process.poll() is None, log.read_text()
            yield port
        finally:
            process.kill()
            process.wait(PATIENCE)


def answers(port, hosts=("main.test",), headers=()):
    """For each host, visitor and path: the status, the file that was sent, and those headers."""
    found = {}
    for source, user in VISITORS:
        secret = base64.b64encode(f"{user}:pw".encode()).decode()
        login = {"Authorization": f"Basic {secret}"} if user else {}
        with Client(port, source=source) as client:
            for host in hosts:
                for path in PATHS:
                    response = client.request(path, headers={"Host": host, **login})
                    found[host, source, user, path] = (
                        response.status, response.text if response.body[:5] == b"file " else None,
                        *(response.headers.get(name) for name in headers))
    return found
