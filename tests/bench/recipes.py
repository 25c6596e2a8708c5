"""How each server is configured.

Unless a recipe says otherwise, it answers HELLO and keeps no access log, and has one event loop, a
backlog of 4096 and no cap on a connection's requests. Those that may block also answer `sleep`, on
200 threads.
"""
import getpass
import json
import re
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from server import Recipe
from setting import HERE, JARS, SOURCE, Setting, output_of


class Page(NamedTuple):
    path: str
    body: bytes


HELLO = Page("/hello", b"Hello, World!")
METRICS_PATH = "/server-status/metrics"
ACCESS_LOG = "access.log"


def sleep(ms: int) -> Page:
    return Page(f"/sleep?ms={ms}", f"Slept {ms} ms\n".encode())


def route(number: int) -> Page:
    return Page(f"/api/route{number}/World", HELLO.body)


def file(size: int) -> Page:
    return Page(f"/{size}.bin", bytes(range(256)) * (size // 256))


@cache
def compiled(setting: Setting, name: str, *flags: str) -> Path:
    module = setting.scratch / f"{name}.so"
    output_of("cc", "-O2", "-shared", "-fPIC", *flags, HERE / f"{name}.c", "-o", module)
    return module


def document_root(folder: Path, page: Page) -> Path:
    (root := folder / "files").mkdir()
    (root / page.path.lstrip("/")).write_bytes(page.body)
    return root


def credentials(folder: Path) -> tuple[Path, Path]:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1",
              "-keyout", key, "-out", certificate)
    return certificate, key


# ---- eagerd ----

def mount(setting: Setting, name: str, path: str = "/", lines: str = "",
          module: Path | None = None) -> str:
    return f"""
        LoadModule {name} "{module or setting.build / f'modules/.libs/mod_{name}.so'}"
        <Location {path}>
            SetHandler {name}
            {lines}
        </Location>
        """


def eagerd(setting: Setting, folder: Path, port: int, more: str = "", site: str = "",
           scheme: str = "http") -> list[str]:
    """The example module or that `site`, with every setting at its default but for `more`."""
    config = folder / "eagerd.conf"
    config.write_text(f"Listen 127.0.0.1:{port} {scheme}\n{site or mount(setting, 'example')}\n"
                      f"{more}\n")
    return [str(setting.build / "eagerd"), "-f", str(config)]


def eagerd_with(**directives: int | str) -> Recipe:
    """Those directives are the default executor's."""
    lines = "".join(f"{name} {value}\n" for name, value in directives.items())
    return partial(eagerd, more=f"<Executor default>\n{lines}</Executor>")


def eagerd_metrics(setting: Setting, folder: Path, port: int) -> list[str]:
    return eagerd(setting, folder, port, mount(setting, "status", "/server-status"))


def eagerd_routes(setting: Setting, folder: Path, port: int, count: int,
                  log: bool = False) -> list[str]:
    module = compiled(setting, "mod_routes", f"-I{SOURCE}/include")
    return eagerd(setting, folder, port, f"CustomLog {ACCESS_LOG} combined" if log else "",
                  mount(setting, "routes", lines=f"RouteCount {count}", module=module))


def eagerd_static(setting: Setting, folder: Path, port: int, page: Page) -> list[str]:
    root = f'DocumentRoot "{document_root(folder, page)}"'
    return eagerd(setting, folder, port, site=mount(setting, "static", lines=root))


def eagerd_tls(setting: Setting, folder: Path, port: int, more: str = "") -> list[str]:
    lines = 'SSLCertificateFile "{}"\nSSLCertificateKeyFile "{}"'.format(*credentials(folder))
    return eagerd(setting, folder, port, f"{lines}\n{more}", scheme="https")


# ---- nginx ----

def nginx(setting: Setting, folder: Path, port: int, more: str = "", listen: str = "",
          workers: int = 1, connections: int = 8192) -> list[str]:
    # The built-in folders are the system's, which only root may write and this must not touch.
    temporary = "".join(f"{kind}_temp_path {kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = folder / "nginx.conf"
    # Without reuseport, one of several workers takes nearly all connections.
    config.write_text(f"""
        daemon off;
        user {getpass.getuser()} {folder.group()};
        worker_processes {workers};
        pid nginx.pid;
        error_log stderr;
        events {{ worker_connections {connections}; }}
        http {{
            {temporary}
            access_log off;
            keepalive_requests 2000000000;
            default_type "text/plain; charset=utf-8";
            server {{
                listen 127.0.0.1:{port} backlog=4096 {listen} {'reuseport' if workers > 1 else ''};
                {more}
                location = {HELLO.path} {{ return 200 "{HELLO.body.decode()}"; }}
            }}
        }}
        """)
    return ["nginx", "-p", str(folder), "-c", str(config), "-e", "stderr"]


def nginx_routes(setting: Setting, folder: Path, port: int, count: int) -> list[str]:
    """With an access log. Each pattern is inside a prefix, so that a request tries only one."""
    locations = "".join(f"""
        location /api/route{number}/ {{
            location ~ ^/api/route{number}/([^/]+)$ {{ return 200 "Hello, $1!"; }}
        }}""" for number in range(count))
    return nginx(setting, folder, port,
                 f"access_log {ACCESS_LOG} combined buffer=64k flush=100ms; {locations}")


def nginx_static(setting: Setting, folder: Path, port: int, page: Page) -> list[str]:
    """As in Debian's own config, which leaves open_file_cache off."""
    return nginx(setting, folder, port,
                 f'root "{document_root(folder, page)}"; sendfile on; tcp_nopush on;')


def nginx_tls(setting: Setting, folder: Path, port: int) -> list[str]:
    lines = 'ssl_certificate "{}"; ssl_certificate_key "{}";'.format(*credentials(folder))
    return nginx(setting, folder, port, f"{lines} ssl_protocols TLSv1.3;", "ssl http2")


# ---- h2o ----

def h2o(setting: Setting, folder: Path, port: int, threads: int = 1, **listen: Any) -> list[str]:
    """It has no directive for a fixed reply, so that is a file, which it keeps open."""
    hello = f"{document_root(folder, HELLO)}{HELLO.path}"
    config = folder / "h2o.conf"
    config.write_text(json.dumps({
        "user": getpass.getuser(), "num-threads": threads, "max-connections": 8192,
        "http1-request-timeout": 75, "listen": {"host": "127.0.0.1", "port": port, **listen},
        "hosts": {"default": {"paths": {HELLO.path: {"file.file": hello}}}}}))
    return ["h2o", "-c", str(config)]


def h2o_tls(setting: Setting, folder: Path, port: int) -> list[str]:
    certificate, key = map(str, credentials(folder))
    return h2o(setting, folder, port, ssl={"certificate-file": certificate, "key-file": key,
                                           "ocsp-update-interval": 0})


# ---- The peers whose handlers may block ----

@cache
def apxs(variable: str) -> str:
    return output_of("apxs", "-q", variable).strip()


def httpd(setting: Setting, folder: Path, port: int) -> list[str]:
    """At its default, AsyncRequestWorkerFactor would stop it at 600 connections."""
    module = compiled(setting, "httpd_hello", f"-I{apxs('INCLUDEDIR')}",
                      f"-I{apxs('APR_INCLUDEDIR')}")
    config = folder / "httpd.conf"
    config.write_text(f"""
        LoadModule mpm_event_module "{apxs('LIBEXECDIR')}/mod_mpm_event.so"
        LoadModule authz_core_module "{apxs('LIBEXECDIR')}/mod_authz_core.so"
        LoadModule hello_module "{module}"
        ServerName 127.0.0.1
        Listen 127.0.0.1:{port}
        ListenBacklog 4096
        User nobody
        Group nogroup
        DefaultRuntimeDir "{folder}"
        PidFile httpd.pid
        ErrorLog output
        StartServers 1
        ServerLimit 1
        ThreadLimit 200
        ThreadsPerChild 200
        MaxRequestWorkers 200
        MinSpareThreads 1
        MaxSpareThreads 400
        AsyncRequestWorkerFactor 100
        MaxKeepAliveRequests 0
        KeepAliveTimeout 75
        """)
    return ["apache2", "-d", str(folder), "-f", str(config), "-DFOREGROUND"]


@cache
def java(setting: Setting, name: str, *jars: str) -> list[str]:
    path = ":".join([str(setting.scratch), *(f"{JARS}/{jar}.jar" for jar in jars)])
    output_of("javac", "-cp", path, "-d", setting.scratch, HERE / f"{name}.java",
              HERE / "Replies.java")
    return ["java", "-cp", path, name]


def tomcat(setting: Setting, folder: Path, port: int) -> list[str]:
    return [*java(setting, "TomcatHello", "tomcat10-embed-core", "tomcat10-annotations-api"),
            str(port)]


def jetty(setting: Setting, folder: Path, port: int) -> list[str]:
    return [*java(setting, "JettyHello", "jetty9-server", "jetty9-http", "jetty9-io", "jetty9-util",
                  "servlet-api"), str(port)]


class Peer(NamedTuple):
    recipe: Recipe
    needs: tuple[str, ...]  # programs and files, its own first

    @property
    def is_java(self) -> bool:
        return "java" in self.needs

    def version(self) -> str:
        text = (zipfile.Path(self.needs[0], "META-INF/MANIFEST.MF").read_text() if self.is_java
                else output_of(self.needs[0], "-v"))
        found = re.search(r"(?:-Version: |version |/)(\d+\.\d+\.\d+)", text)
        return found[1] if found else "of an unknown version"


PEERS = {
    "nginx": Peer(nginx, ("nginx",)),
    "h2o": Peer(h2o, ("h2o",)),
    "httpd": Peer(httpd, ("apache2", "apxs", "cc")),
    "Tomcat": Peer(tomcat, (f"{JARS}/tomcat10-embed-core.jar",
                            f"{JARS}/tomcat10-annotations-api.jar", "java", "javac")),
    "Jetty": Peer(jetty, (f"{JARS}/jetty9-server.jar", "java", "javac")),
}
