"""How each server is configured. All answer HELLO_PATH with HELLO_BODY, and keep no access log."""
import getpass
import json
from pathlib import Path

from server import Recipe
from setting import Setting

HELLO_PATH = "/hello"
HELLO_BODY = b"Hello, World!"
METRICS_PATH = "/server-status/metrics"


def eagerd(setting: Setting, folder: Path, port: int, more_config: str = "",
           scheme: str = "http") -> list[str]:
    """The example module, with every setting at its default but for `more_config`."""
    config = folder / "eagerd.conf"
    config.write_text(f"""
        Listen 127.0.0.1:{port} {scheme}
        LoadModule example "{setting.build}/modules/.libs/mod_example.so"
        <Location />
            SetHandler example
        </Location>
        {more_config}
        """)
    return [str(setting.build / "eagerd"), "-f", str(config)]


def eagerd_with_metrics(setting: Setting, folder: Path, port: int) -> list[str]:
    return eagerd(setting, folder, port, f"""
        LoadModule status "{setting.build}/modules/.libs/mod_status.so"
        <Location /server-status>
            SetHandler status
        </Location>
        """)


def eagerd_with(**directives: int | str) -> Recipe:
    """Those directives are the default executor's."""
    lines = "".join(f"{name} {value}\n" for name, value in directives.items())
    section = f"<Executor default>\n{lines}</Executor>" if directives else ""
    return lambda setting, folder, port: eagerd(setting, folder, port, section)


def sleep_path(ms: int) -> str:
    return f"/sleep?ms={ms}"


def sleep_body(ms: int) -> bytes:
    return f"Slept {ms} ms\n".encode()


def nginx(setting: Setting, folder: Path, port: int, listen: str = "",
          more_config: str = "") -> list[str]:
    """One worker, with eagerd's backlog and, like it, no cap on a connection's requests."""
    # The built-in folders are the system's, which only root may write and this must not touch.
    temporary = "".join(f"{kind}_temp_path {kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = folder / "nginx.conf"
    config.write_text(f"""
        daemon off;
        worker_processes 1;
        pid nginx.pid;
        error_log stderr;
        events {{ worker_connections 8192; }}
        http {{
            {temporary}
            access_log off;
            keepalive_requests 2000000000;
            default_type "text/plain; charset=utf-8";
            server {{
                listen 127.0.0.1:{port} backlog=4096 {listen};
                {more_config}
                location = {HELLO_PATH} {{ return 200 "{HELLO_BODY.decode()}"; }}
            }}
        }}
        """)
    return ["nginx", "-p", str(folder), "-c", str(config), "-e", "stderr"]


# ---- Over TLS 1.3, offering HTTP/2 and HTTP/1.1 ----

def certificate(setting: Setting) -> Path:
    return setting.scratch / "certificate.pem"


def key(setting: Setting) -> Path:
    return setting.scratch / "key.pem"


def secure_eagerd(setting: Setting, folder: Path, port: int) -> list[str]:
    return eagerd(setting, folder, port, f"""
        SSLCertificateFile "{certificate(setting)}"
        SSLCertificateKeyFile "{key(setting)}"
        """, "https")


def secure_nginx(setting: Setting, folder: Path, port: int) -> list[str]:
    return nginx(setting, folder, port, "ssl http2", f"""
        ssl_certificate "{certificate(setting)}";
        ssl_certificate_key "{key(setting)}";
        ssl_protocols TLSv1.3;
        """)


def secure_h2o(setting: Setting, folder: Path, port: int) -> list[str]:
    """It has no directive for a fixed reply, so that is a file, which it keeps open."""
    (folder / "hello").write_bytes(HELLO_BODY)
    config = folder / "h2o.conf"
    config.write_text(json.dumps({
        "user": getpass.getuser(), "num-threads": 1, "max-connections": 8192,
        "listen": {"host": "127.0.0.1", "port": port, "ssl": {
            "certificate-file": str(certificate(setting)), "key-file": str(key(setting)),
            "ocsp-update-interval": 0}},
        "hosts": {"default": {"paths": {HELLO_PATH: {"file.file": str(folder / "hello")}}}}}))
    return ["h2o", "-c", str(config)]
