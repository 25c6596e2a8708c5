"""The experiments on the short reply over TLS: in HTTP/1.1, and in HTTP/2."""
import contextlib
import subprocess
from collections.abc import Callable

import recipes
from load import WRK_PACKAGES, Load, measure, measure_http2
from recipes import HELLO_BODY, HELLO_PATH
from rounds import errors_in, interleave, median_rate, print_table
from server import Recipe, Server, running
from setting import Setting, require

SERVERS: dict[str, Recipe] = {"eagerd": recipes.secure_eagerd, "nginx": recipes.secure_nginx,
                              "h2o": recipes.secure_h2o}
PACKAGES = {"nginx": "nginx", "h2o": "h2o", "h2load": "nghttp2-client", "openssl": "openssl",
            **WRK_PACKAGES}
CONNECTIONS = 64
SESSIONS, STREAMS = 8, 8


def make_certificate(setting: Setting) -> None:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bench", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", recipes.key(setting),
                    "-out", recipes.certificate(setting)], check=True, capture_output=True)


def compare(setting: Setting, load: Callable[[Server], Load]) -> list[str]:
    require(PACKAGES)
    make_certificate(setting)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(
            running(name, recipe, setting, certificate=recipes.certificate(setting)))
            for name, recipe in SERVERS.items()]
        for server in servers:
            server.check_reply(HELLO_PATH, HELLO_BODY)
            load(server)
        results = interleave(servers, setting.rounds, setting.seconds, load)
    print_table(results)
    ours = median_rate(results["eagerd"])
    print("; ".join(f"eagerd / {name}: {ours / median_rate(results[name]):.3f}"
                    for name in ("nginx", "h2o")), flush=True)
    return errors_in(results)


def run_tls(setting: Setting) -> list[str]:
    print(f"A {len(HELLO_BODY)}-byte reply on {CONNECTIONS} TLS connections", flush=True)
    return compare(setting, lambda server: measure(server, HELLO_PATH, CONNECTIONS, 1, setting))


def run_http2(setting: Setting) -> list[str]:
    print(f"A {len(HELLO_BODY)}-byte reply on {SESSIONS} connections with {STREAMS} streams each",
          flush=True)
    return compare(setting,
                   lambda server: measure_http2(server, HELLO_PATH, SESSIONS, STREAMS, setting))
