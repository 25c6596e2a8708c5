"""TLS: handshakes, certificates and their renewal, and what reloads do to its connections."""
import os
import pwd
import re
import shutil
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest

from certificates import context, intermediate, openssl, root, signed
from client import PATIENCE, Client, request_bytes
from deploys import Traffic, allow_crashes, refused
from harness import EAGERD, curl, pool, program, run, wait_until
from intercepting import host
from messages import last_response
from monitoring import STATUS, scrape

TLS_1_2, TLS_1_3 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
DEPLOYED = "SSLCertificateFile chain.pem\nSSLCertificateKeyFile key.pem\n"
RSA = {"kind": ("rsa:2048",)}


@pytest.fixture
def protocol():
    return "tls"


def deploy_certificate(server, certificate):
    shutil.copyfile(certificate.chain, server.folder / "chain.pem")
    shutil.copyfile(certificate.key, server.folder / "key.pem")


def shown(server, name=None, **options):
    return server.connect(name=name, **options).socket.getpeercert(True)


def s_client(server, *options):
    result = run(program("openssl"), "s_client", "-connect", f"127.0.0.1:{server.port}", "-CAfile",
                 root().path, "-verify_return_error", *options)
    return result.stdout + result.stderr


# ---- Handshakes ----

@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])
def test_a_client_that_trusts_only_the_root_is_served(serve, version):
    client = serve().connect(context=context(version=version))
    body = os.urandom(1 << 20)
    assert client.request("/echo", "POST", body).body == body
    assert last_response(client.start("/", headers={"Connection": "close"})).status == 200
    assert client.socket.version() == version.name.replace("_", ".")


def test_curl_and_s_client_get_http_2_by_default(prepare):
    server = prepare()
    server.protocol = "h2"
    server.configure()
    server.start()
    for option, version in (("--http2", "2"), ("--http1.1", "1.1")):
        assert curl(server.url, option, "-I")[2].startswith(f"HTTP/{version} 200")
    assert "ALPN protocol: h2" in s_client(server, "-alpn", "http/1.1,h2")
    assert "Verify return code: 0 (ok)" in s_client(server)
    assert "no application protocol" in s_client(server, "-alpn", "imap")
    assert "alert protocol version" in s_client(server, "-tls1_1", "-cipher", "ALL:@SECLEVEL=0")
    assert "handshake failure" in s_client(server, "-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA")


def test_each_host_has_its_certificate_versions_ciphers_and_protocols(serve):
    first, second, wild = signed("a.test"), signed("b.test"), signed("*.c.test")
    server = serve(
        wild.lines() + host("a.test", first.lines()) + host("c.test", "ServerAlias *.c.test")
        + host("b.test", second.lines(), "SSLProtocol all -TLSv1.3", "Protocols h2 http/1.1",
               "SSLCipherSuite ECDHE-ECDSA-CHACHA20-POLY1305"))
    assert [shown(server, name) for name in (None, "a.test", "B.TEST", "www.c.test")] == [
        first.der(), first.der(), second.der(), wild.der()]
    sockets = [server.connect(name=name, context=context("h2", "http/1.1")).socket
               for name in ("a.test", "b.test")]
    assert [(each.version(), each.selected_alpn_protocol()) for each in sockets] == [
        ("TLSv1.3", "http/1.1"), ("TLSv1.2", "h2")]
    assert sockets[1].cipher()[0] == "ECDHE-ECDSA-CHACHA20-POLY1305"
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        server.connect(name="b.test", context=context(version=TLS_1_3))


@pytest.mark.parametrize("protocol", ["tls", "h2"])
def test_a_host_with_other_rules_than_the_handshakes_gets_421(serve, protocol):
    server = serve(signed().lines() + host("localhost") + host("same.test", "SSLProtocol all")
                   + host("new.test", "SSLProtocol TLSv1.3")
                   + host("picky.test", "SSLCipherSuite ECDHE+CHACHA20")
                   + host("newer.test", "SSLCipherSuite TLSv1.3 TLS_AES_256_GCM_SHA384"))
    offer = "h2" if protocol == "h2" else "http/1.1"
    for name in "localhost", None:
        client = server.connect(name=name, context=context(offer, version=TLS_1_2))
        assert [client.request("/", headers={"Host": f"{asked}.test"}).status for asked in (
            "new", "picky", "newer", "same", "unknown")] == [421, 421, 421, 200, 200]


def test_a_request_without_a_host_is_for_that_of_the_handshake(serve):
    server = serve(signed("b.test").lines() + host("a.test") + host("b.test", "Redirect gone /"))
    assert server.connect(name="b.test").send(b"GET / HTTP/1.0\r\n\r\n").response().status == 410


def test_the_order_of_ciphers_and_those_that_http_2_forbids(serve):
    server = serve("SSLCipherSuite TLSv1.3 TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384\n"
                   "SSLCipherSuite ECDHE-ECDSA-AES128-SHA\nSSLHonorCipherOrder On\nProtocols h2")
    assert "Cipher is TLS_AES_128_GCM_SHA256" in s_client(server)
    assert "ALPN protocol: h2" in s_client(server, "-alpn", "h2,http/1.1")
    assert "ALPN protocol: http/1.1" in s_client(server, "-alpn", "h2,http/1.1", "-tls1_2")


def test_a_client_gets_the_kind_of_key_that_it_can_use(serve):
    server = serve(signed().lines() + signed(**RSA).lines())
    assert "type: RSA" in s_client(server, "-sigalgs", "rsa_pss_rsae_sha256")
    assert "type: ECDSA" in s_client(server, "-sigalgs", "ecdsa_secp256r1_sha256")


def test_files_as_people_keep_them(prepare):
    own, server = signed(), prepare("SSLCertificateFile all.pem\nSSLCertificateChainFile more.pem")
    (server.folder / "all.pem").write_text(f"\ufeff{own.key.read_text()}\nBag: é\n"
                                           + own.path.read_text(), newline="\r\n")
    (server.folder / "more.pem").write_text("\ufeff" + intermediate().path.read_text().strip())
    assert server.start().request("/").status == 200


def test_a_chain_that_the_socket_cannot_take_at_once(prepare):
    """The kernel sizes the server's buffer by the segments, which on loopback are huge."""
    server = prepare(DEPLOYED)
    deploy_certificate(server, signed())
    with open(server.folder / "chain.pem", "a") as chain:
        chain.write(root().path.read_text() * 220)
    with socket.socket() as plain:
        plain.settimeout(PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        plain.connect(("127.0.0.1", server.start().port))
        with context().wrap_socket(plain, server_hostname="localhost") as secure:
            secure.sendall(request_bytes("GET", "/"))
            assert secure.recv(100).startswith(b"HTTP/1.1 200")


def test_a_unix_socket_and_a_redirect_know_of_it(serve):
    server = serve("Listen unix:http https\nRedirect /old /new")
    head = curl("https://localhost/old/a", "--unix-socket", server.folder / "http", "-I")[2]
    assert "Location: https://localhost/new/a\n" in head


def test_plain_http_gets_a_clear_400(server):
    with Client(server.port) as client:
        assert "use https://" in last_response(client.start("/")).text


@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01\x02\x00\x01"], ids=["silent", "begun"])
def test_a_stalled_handshake_times_out(serve, sent):
    server = serve("RequestReadTimeout handshake=300ms")
    began = time.monotonic()
    with Client(server.port) as client:
        assert client.send(sent).rest() == b""
    assert time.monotonic() - began >= 0.3


def test_rubbish_ends_only_its_connection(serve):
    server = serve("LogLevel info")
    with Client(server.port) as client:
        assert client.send(b"\x16\x03\x01\x00\x04junk").rest()[:1] == b"\x15"  # an alert
    server.expect_log("TLS handshake failed")
    [client] = server.hold(1)
    server.gate.wait()
    os.write(client.socket.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
    server.gate.release(1)
    server.expect_log("TLS failed")
    assert server.request("/").status == 200


def test_what_comes_while_a_handler_has_the_connection_waits_for_it(server):
    body = os.urandom(100000)
    client = server.connect().start("/hold")
    server.gate.wait()
    client.send(request_bytes("POST", "/echo", body) + request_bytes("GET", "/") * 50)
    server.gate.release(1)
    assert (client.response().status, client.response().body) == (200, body)
    assert {client.response().text for _ in range(50)} == {"Hello, World!"}


# ---- Resuming ----

@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])
def test_a_session_resumes_after_a_reload_and_a_crash_but_not_a_restart(server, version):
    own = context(version=version)

    def visit(session):
        with server.connect(context=own, session=session) as client:
            assert client.request("/").status == 200
            return client.socket.session, client.socket.session_reused

    session, _ = visit(None)
    server.ask("reload")
    assert visit(session)[1]
    allow_crashes(server)
    server.settle()
    os.kill(server.pid, signal.SIGKILL)
    server.expect_log("generation 3")
    assert visit(session)[1]
    assert server.stop() == 0
    server.start()
    assert not visit(session)[1]


@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])
def test_a_session_does_not_resume_for_another_host(serve, version):
    server = serve(signed("*.a.test").lines() + host("x.a.test") + host("y.a.test"))
    own = context(version=version)
    first = server.connect(name="x.a.test", context=own)
    assert first.request("/").status == 200
    assert [server.connect(name=name, context=own, session=first.socket.session).socket
            .session_reused for name in ("y.a.test", "x.a.test")] == [False, True]


def test_tickets_can_be_turned_off(serve):
    client = serve("SSLSessionTickets Off").connect()
    assert client.request("/").status == 200 and not client.socket.session.has_ticket


# ---- Certificates ----

def test_a_reload_renews_it_a_rollback_goes_back_and_its_expiry_is_shown(prepare):
    server = prepare(DEPLOYED + STATUS)
    deploy_certificate(server, signed())
    server.start()
    deploy_certificate(server, signed(days=30))
    assert shown(server) == signed().der()
    assert "certificates changed" in server.ask("reload")
    assert shown(server) == signed(days=30).der()
    expiry = scrape(server)("eagerd_certificate_expiry_timestamp_seconds",
                            file=str(server.folder / "chain.pem"))
    assert abs(expiry - time.time() - 30 * 86400) < 7200
    server.ask("rollback")
    assert shown(server) == signed().der()


def test_one_that_has_expired_is_served_with_a_warning(serve):
    server = serve(signed(days=-1).lines())
    server.expect_log(r":warn\].*chain.pem has expired")
    assert "has expired" in run(EAGERD, "-t", "-f", server.config).stderr
    assert "certificate has expired" in s_client(server)


def encrypted():
    return openssl("pkey", "-in", signed().key, "-aes128", "-passout", "pass:secret")


@pytest.mark.parametrize("name, content, complaint", [
    ("chain", None, r"conf:\d+: SSLCertificateFile .*chain.pem: No such file"),
    ("key", None, r"conf:\d+: SSLCertificateKeyFile .*key.pem: No such file"),
    ("key", lambda: signed(edition=2).key.read_text(), "key.pem does not match the first"),
    ("key", lambda: signed(**RSA).key.read_text(), "key.pem does not match the first"),
    ("key", encrypted, "has a pass phrase"),
    ("key", lambda: signed().path.read_text(), "no private key"),
    ("chain", lambda: "", "it is empty"),
    ("chain", lambda: "0\0", "not PEM text"),
    ("chain", lambda: "#" * (1 << 21), "larger than 1M"),
    ("chain", lambda: signed().key.read_text(), "no -----BEGIN CERTIFICATE-----"),
    ("chain", lambda: signed().chain.read_text()[:-100], "damaged or cut short")])
def test_a_bad_file_fails_the_reload_and_the_check(prepare, name, content, complaint):
    server = prepare(DEPLOYED)
    deploy_certificate(server, signed())
    server.start()
    path = server.folder / f"{name}.pem"
    path.write_text(content()) if content else path.unlink()
    assert re.search(complaint, refused(server, "reload"))
    assert re.search(complaint, run(EAGERD, "-t", "-f", server.config).stderr)
    assert shown(server) == signed().der() and server.status()["generation"] == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_key_that_only_root_reads_outlasts_a_crash_and_is_copied_nowhere(prepare):
    server = prepare(DEPLOYED + "User nobody")
    deploy_certificate(server, signed())
    (server.folder / "key.pem").chmod(0o600)
    server.start()
    (server.folder / "key.pem").unlink()
    allow_crashes(server)
    os.kill(server.pid, signal.SIGKILL)
    assert server.request("/").status == 200
    status = Path(f"/proc/{server.pid}/status").read_text()
    assert f"Uid:\t{pwd.getpwnam('nobody').pw_uid}" in status
    secret = signed().key.read_bytes().splitlines()[1]
    assert not [path for path in server.folder.rglob("*")
                if path.is_file() and secret in path.read_bytes()]
    assert "credentials" not in str([server.descriptors(pid) for pid in (
        server.pid, server.front_pid, server.process.pid)])


def test_it_works_under_x(prepare):
    assert prepare().start("-X").request("/").status == 200


@pytest.mark.parametrize("config, line, complaint", [
    ("Listen 8443 https", 1, "needs an SSLCertificateFile"),
    ("Listen 443", 1, "needs an SSLCertificateFile"),
    ("Listen 8443 spdy", 1, "only http and https"),
    ("Listen 8443\n{own}", 2, "Listen 8443 https"),
    ("Listen 8443\n<VirtualHost *:8443>\nSSLEngine on\n</VirtualHost>", 3, "Listen 8443 https"),
    ("Listen 8443 https\n<VirtualHost *>\n</VirtualHost>", 2, "no SSLCertificateFile"),
    ("Listen 1 https\n{own}<VirtualHost *>\nSSLEngine Off\n</VirtualHost>", 5, "cannot turn off"),
    ("Listen 1 https\n{own}SSLEngine Off", 4, "cannot turn off"),
    ("Listen 1 https\n{own}SSLCertificateKeyFile b", 4, "no SSLCertificateFile beside"),
    ("Listen 1 https\nSSLCertificateFile /", 2, "not a regular file"),
    ("Listen 1 https\n{own}{own}", 4, "needs a <VirtualHost>"),
    ("Listen 1 https\n{own}SSLProtocol TLSv1.1", 4, "only TLSv1.2"),
    ("Listen 1 https\n{own}SSLProtocol -SSLv3", 4, "leaves no version"),
    ("Listen 1 https\n{own}SSLCipherSuite NONSENSE", 4, "no cipher match"),
    ("Listen 1 https\n{own}SSLCipherSuite TLSv1.3 NONSENSE", 4, "no cipher match"),
    ("Listen 1 https\nListen 2\n{own}<VirtualHost *>\nSSLEngine On\n</VirtualHost>", 6, "clear"),
    ("Listen 1\nLoadModule ssl_module mod_ssl.so", 2, "built in"),
    ("Listen 1\nSSLCACertificateFile ca.pem", 2, "no client certificates"),
    ("Listen 1\nHeader set A b", 2, "LoadModule headers"),
    ("Listen 1\n<Location />\nRequire valid-user\n</Location>", 3, "LoadModule auth_basic"),
    ("Listen 1\nProtocols h3", 2, "h2, h2c and http/1.1"),
    ("Listen 1\nRequestReadTimeout handshake=1-2,MinRate=5", 2, "one time")])
def test_a_wrong_config_is_refused_with_its_line(tmp_path, config, line, complaint):
    (tmp_path / "a.conf").write_text(config.format(own=signed().lines()))
    result = run(EAGERD, "-t", "-f", tmp_path / "a.conf")
    assert result.returncode == 1 and re.search(f"conf:{line}: .*{complaint}", result.stderr)


def test_the_lines_that_certbot_writes(tmp_path):
    (tmp_path / "a.conf").write_text(
        "Listen 80\nListen 443\nListen unix:http\n<VirtualHost *:80>\n</VirtualHost>\n"
        "<VirtualHost *>\n</VirtualHost>\n<IfModule mod_ssl.c>\n<VirtualHost *:443>\n"
        "SSLEngine on\nSSLProtocol all -SSLv2 -SSLv3 -TLSv1 -TLSv1.1\nSSLHonorCipherOrder off\n"
        "SSLCipherSuite ECDHE-ECDSA-AES128-GCM-SHA256:DHE-RSA-AES128-GCM-SHA256\n"
        f"SSLSessionTickets off\n{signed().lines()}</VirtualHost>\n</IfModule>")
    assert run(EAGERD, "-t", "-f", tmp_path / "a.conf").stderr == "Syntax OK\n"


# ---- Reloads, crashes and stops ----

@pytest.mark.over("tls", "h2")
def test_30_reloads_and_a_new_certificate_lose_no_request_and_repeat_none(prepare):
    server = prepare(DEPLOYED + "CustomLog access.log %U%q")
    deploy_certificate(server, signed())
    with Traffic(server.start(), 8) as traffic:
        for count in range(30):
            if count == 15:
                deploy_certificate(server, signed(edition=2))
            before = len(traffic.answered)
            server.ask("reload")
            wait_until(lambda: len(traffic.answered) > before + 16 or traffic.errors)
    assert len(server.clients) == 8 and not any(getattr(client, "goaways", None)
                                                for client in server.clients)
    with server.connect() as client:
        assert client.socket.getpeercert(True) == signed(edition=2).der()
    for client in server.clients:
        client.close()
    assert server.stop() == 0
    assert sorted((server.folder / "access.log").read_text().split()) == sorted(traffic.answered)
    assert "cutting" not in server.log()


def test_an_idle_connection_outlasts_the_generation_that_served_it(server):
    client = server.connect()
    assert client.request("/").status == 200
    server.ask("reload")
    server.settle()
    response = client.request("/")
    assert response.status == 200 and "connection" not in response.headers


@pytest.mark.over("tls", "h2")
def test_after_a_crash_what_has_not_started_runs_in_the_next_generation(deploy):
    server = deploy(pool(MaxThreads=1) + pool("own") + "<Location /faulty>\nExecutor own\n"
                    "</Location>\nCrashDrainTimeout 1m")
    allow_crashes(server)
    idle = server.connect()
    assert idle.request("/").status == 200
    running, waiting = server.line_up("a", "b")
    server.gate.wait()
    assert server.request("/faulty/segv").status == 500
    assert server.gate.wait(2) == ["a", "b"]
    server.gate.release(2)
    assert (running.response().status, waiting.response().status) == (200, 200)
    assert idle.request("/").status == 200


def test_a_stop_sends_close_notify(server):
    client = server.connect()
    assert client.request("/").status == 200
    server.process.terminate()
    assert client.rest() == b""
    client.close()
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.over("tls", "h2")
@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])
def test_a_clients_close_notify_is_answered(server, version):
    """unwrap waits for the answer, as the second call of SSL_shutdown does."""
    offer = "h2" if server.protocol == "h2" else "http/1.1"
    client = server.connect(context=context(offer, version=version))
    assert client.request("/").status == 200
    assert client.socket.unwrap().recv(1) == b""
