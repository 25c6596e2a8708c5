"""How each server is configured.

Unless a recipe says otherwise, it answers HELLO and keeps no access log, and has one event loop, a
backlog of 4096 and no cap on a connection's requests. Those that may block also answer `sleep`, on
200 threads.
"""
import getpass
import gzip
import json
import re
import zipfile
import time
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import programs
from pages import HELLO, PASSWORD, USER, Page
from server import Recipe
from setting import JARS, SOURCE, Setting, output_of

METRICS_PATH = "/server-status/metrics"
ACCESS_LOG = "access.log"
TOMCAT_JARS = ("tomcat10-embed-core", "tomcat10-annotations-api")


def document_root(folder: Path, files: Sequence[Page], precompressed: bool = False) -> Path:
    (root := folder / "files").mkdir()
    for page in files:
        Path(f"{root}{page.path}").write_bytes(page.body)
        if precompressed:
            Path(f"{root}{page.path}.gz").write_bytes(gzip.compress(page.body))
    return root


def password_file(folder: Path) -> Path:
    """With htpasswd's own cost for bcrypt, which is 5."""
    output_of("htpasswd", "-cbB", folder / "users", USER, PASSWORD)
    return folder / "users"


def credentials(folder: Path) -> tuple[Path, Path]:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1",
              "-keyout", key, "-out", certificate)
    return certificate, key


# ---- eagerd ----

def load_module(setting: Setting, name: str, module: Path | None = None) -> str:
    return f'LoadModule {name} "{module or setting.build / f"modules/.libs/mod_{name}.so"}"\n'


def mount(setting: Setting, name: str, path: str = "/", lines: str = "",
          module: Path | None = None) -> str:
    return f"""
        {load_module(setting, name, module)}
        <Location {path}>
            SetHandler {name}
            {lines}
        </Location>
        """


def eagerd(setting: Setting, folder: Path, port: int, more: str = "", site: str = "",
           tls: bool = False) -> list[str]:
    """The example module or that `site`, with every setting at its default but for `more`."""
    config = folder / "eagerd.conf"
    if tls:
        more += '\nSSLCertificateFile "{}"\nSSLCertificateKeyFile "{}"'.format(*credentials(folder))
    config.write_text(f"Listen 127.0.0.1:{port} {'https' if tls else 'http'}\n"
                      f"{site or mount(setting, 'example')}\n{more}\n")
    return [str(setting.build / "eagerd"), "-f", str(config)]


def eagerd_without_io_uring(setting: Setting, folder: Path, port: int) -> list[str]:
    launcher = programs.c_program(setting, SOURCE / "tests/without_io_uring.c")
    return [str(launcher), *eagerd(setting, folder, port)]


def eagerd_with(**directives: int | str) -> Recipe:
    """Those directives are the default executor's."""
    lines = "".join(f"{name} {value}\n" for name, value in directives.items())
    return partial(eagerd, more=f"<Executor default>\n{lines}</Executor>")


def eagerd_metrics(setting: Setting, folder: Path, port: int) -> list[str]:
    return eagerd(setting, folder, port, mount(setting, "status", "/server-status"))


def eagerd_routes(setting: Setting, folder: Path, port: int, count: int, more: str = "",
                  tls: bool = False) -> list[str]:
    module = programs.library(setting, "mod_routes")
    return eagerd(setting, folder, port, more,
                  mount(setting, "routes", lines=f"RouteCount {count}", module=module), tls)


def eagerd_work(setting: Setting, folder: Path, port: int, tls: bool = False, more: str = "",
                lines: str = "") -> list[str]:
    module = programs.library(setting, "mod_work", "-ljansson")
    return eagerd(setting, folder, port, site=more + mount(setting, "work", "/", lines, module),
                  tls=tls)


def eagerd_static(setting: Setting, folder: Path, port: int, files: Sequence[Page], more: str = "",
                  lines: str = "", tls: bool = False) -> list[str]:
    lines += f'\nDocumentRoot "{document_root(folder, files)}"'
    time.sleep(1)  # a younger file is not cached
    return eagerd(setting, folder, port, site=more + mount(setting, "static", lines=lines), tls=tls)


def eagerd_gzip(setting: Setting, folder: Path, port: int, files: Sequence[Page],
                tls: bool = False) -> list[str]:
    return eagerd_static(setting, folder, port, files, load_module(setting, "deflate"),
                         "AddOutputFilterByType DEFLATE text/html", tls)


def eagerd_password(setting: Setting, folder: Path, port: int, files: Sequence[Page],
                    tls: bool = False) -> list[str]:
    return eagerd_static(setting, folder, port, files, load_module(setting, "auth_basic"), f"""
        AuthType Basic
        AuthName Staff
        AuthUserFile "{password_file(folder)}"
        Require valid-user""", tls)


# ---- nginx ----

def nginx(setting: Setting, folder: Path, port: int, more: str = "", tls: bool = False,
          workers: int = 1, connections: int = 8192, hosts: Sequence[str] = ()) -> list[str]:
    listen = "ssl http2" if tls else ""
    keys = ('ssl_protocols TLSv1.3; ssl_certificate "{}"; ssl_certificate_key "{}";'.format(
        *credentials(folder)) if tls else "")
    hello = f'location = {HELLO.path} {{ return 200 "{HELLO.body.decode()}"; }}'
    others = "".join(f"server {{ listen 127.0.0.1:{port}; server_name {name}; {hello} }}\n"
                     for name in hosts)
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
            {keys}
            access_log off;
            server_names_hash_max_size 16384;
            keepalive_requests 2000000000;
            default_type "text/plain; charset=utf-8";
            server {{
                listen 127.0.0.1:{port} backlog=4096 {listen} {'reuseport' if workers > 1 else ''};
                {more}
                {hello}
            }}
            {others}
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


def nginx_static(setting: Setting, folder: Path, port: int, files: Sequence[Page], more: str = "",
                 tls: bool = False) -> list[str]:
    """As in Debian's own config, which leaves open_file_cache off."""
    root = document_root(folder, files, precompressed="gzip_static" in more)
    return nginx(setting, folder, port, f'root "{root}"; sendfile on; tcp_nopush on; {more}', tls)


def nginx_password(setting: Setting, folder: Path, port: int, files: Sequence[Page],
                   tls: bool = False) -> list[str]:
    return nginx_static(setting, folder, port, files,
                        f'auth_basic Staff; auth_basic_user_file "{password_file(folder)}";', tls)


# ---- h2o ----

def h2o(setting: Setting, folder: Path, port: int, files: Sequence[Page] = (), threads: int = 1,
        tls: bool = False) -> list[str]:
    """It has no directive for a fixed reply, so that is a file. By default it keeps files open."""
    root = document_root(folder, [HELLO, *files])
    paths = ({"/": {"file.dir": str(root)}} if files
             else {HELLO.path: {"file.file": f"{root}{HELLO.path}"}})
    listen: dict[str, object] = {"host": "127.0.0.1", "port": port}
    if tls:
        certificate, key = map(str, credentials(folder))
        listen["ssl"] = {"certificate-file": certificate, "key-file": key,
                         "ocsp-update-interval": 0}
    config = folder / "h2o.conf"
    config.write_text(json.dumps({
        "user": getpass.getuser(), "num-threads": threads, "max-connections": 8192,
        "http1-request-timeout": 75, "listen": listen, "hosts": {"default": {"paths": paths}}}))
    return ["h2o", "-c", str(config)]


# ---- The peers whose handlers may block ----

def go(setting: Setting, folder: Path, port: int, tls: bool = False) -> list[str]:
    """It has no limit on its handlers. It sees that it is pinned, and runs one at a time."""
    return [str(programs.go(setting, "go_work")), str(port),
            *map(str, credentials(folder) if tls else ())]


@cache
def apxs(variable: str) -> str:
    return output_of("apxs", "-q", variable).strip()


def httpd(setting: Setting, folder: Path, port: int) -> list[str]:
    """At its default, AsyncRequestWorkerFactor would stop it at 600 connections."""
    module = programs.library(setting, "httpd_hello", f"-I{apxs('INCLUDEDIR')}",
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


def tomcat(setting: Setting, folder: Path, port: int) -> list[str]:
    return [*programs.java(setting, "TomcatHello", *TOMCAT_JARS), str(port)]


def jetty(setting: Setting, folder: Path, port: int) -> list[str]:
    return [*programs.java(setting, "JettyHello", "jetty9-server", "jetty9-http", "jetty9-io",
                           "jetty9-util", "servlet-api"), str(port)]


class Peer(NamedTuple):
    recipe: Recipe
    needs: tuple[str, ...]  # programs and files, its own first
    version_option: str = "-v"

    @property
    def is_java(self) -> bool:
        return "java" in self.needs

    def version(self) -> str:
        text = (zipfile.Path(self.needs[0], "META-INF/MANIFEST.MF").read_text() if self.is_java
                else output_of(self.needs[0], self.version_option))
        found = re.search(r"(?:-Version: |version (?:go)?|/)(\d+\.\d+\.\d+)", text)
        return found[1] if found else "of an unknown version"


PEERS = {
    "nginx": Peer(nginx, ("nginx",)),
    "h2o": Peer(h2o, ("h2o",)),
    "Go": Peer(go, ("go",), "version"),
    "httpd": Peer(httpd, ("apache2", "apxs", "cc")),
    "Tomcat": Peer(tomcat, (*(f"{JARS}/{jar}.jar" for jar in TOMCAT_JARS), "java", "javac")),
    "Jetty": Peer(jetty, (f"{JARS}/jetty9-server.jar", "java", "javac")),
}
