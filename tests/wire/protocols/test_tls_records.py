"""TLS after the handshake: records that are not data, and modules that use OpenSSL themselves."""
import contextlib
import os
import subprocess

import pytest

from certificates import root
from client import PATIENCE
from harness import compile_module, program, wait_until

# It leaves an error in OpenSSL's queue on the loop's thread and on the worker's.
UNTIDY = r"""
#include <eagerd_hooks.h>
#include <openssl/err.h>

static const char *apply(eg_scope *scope, void *state, const char *const *words) {
    return NULL;
}
static void arrive(eg_request *req, const void *state) {
    ERR_raise(ERR_LIB_EVP, ERR_R_UNSUPPORTED);
}
static int head(eg_request *req, const void *state) {
    arrive(req, state);
    return 0;
}
static const eg_rule rules[] = {{"Untidy", "WORD", apply}, {0}};
static const eg_interceptor interceptor = {rules, 1, .arrive = arrive, .head = head};
EG_MODULE(untidy, .interceptor = &interceptor);
"""


@pytest.fixture
def protocol():
    return "tls"


@contextlib.contextmanager
def s_client(server, version):
    """Gives a function that types a line, and waits until the output has a text that many times."""
    output = server.folder / "s_client"
    with open(output, "wb") as file, subprocess.Popen(
            [program("openssl"), "s_client", "-connect", f"127.0.0.1:{server.port}", "-CAfile",
             root().path, version, "-msg"], stdin=subprocess.PIPE, stdout=file, stderr=file,
            bufsize=0) as process:
        def type_in(line, awaited, count=1):
            process.stdin.write(line)
            wait_until(lambda: output.read_bytes().count(awaited) >= count, awaited)
        try:
            yield type_in
        finally:
            process.kill()
            process.wait(PATIENCE)


def test_requests_go_on_after_a_key_update(server):
    request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
    with s_client(server, "-tls1_3") as type_in:
        type_in(request, b"Hello, World!")
        type_in(b"K\n", b"KEYUPDATE")
        type_in(request, b"Hello, World!", 2)
        type_in(request, b"Hello, World!", 3)
    assert "<<< TLS 1.3, Handshake [length 0005], KeyUpdate" in (
        server.folder / "s_client").read_text(errors="replace")


def test_renegotiation_is_declined(server):
    with s_client(server, "-tls1_2") as type_in:
        type_in(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"Hello, World!")
        type_in(b"R\n", b"no renegotiation")


def test_errors_that_a_module_leaves_in_openssl_break_no_connection(prepare):
    server = prepare("LoadModule untidy mod_untidy.so\nUntidy yes")
    compile_module(server.folder / "mod_untidy.so", UNTIDY, "-lcrypto")
    body = os.urandom(8 << 20)  # so that reads end inside records, and a write finds no room
    client = server.start().connect(receive_buffer=65536).start("/echo", "POST", body)
    server.wait_for(completed=1)
    assert client.response().body == body
