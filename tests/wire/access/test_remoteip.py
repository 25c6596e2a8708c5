"""The remoteip module. The addresses in headers are only text; every client is on loopback."""
import pytest

from harness import EVERY_PROTOCOL, ONCE, STREAMS, at, bundled
from intercepting import MARKS, complaint, host, logged

pytestmark = EVERY_PROTOCOL

REMOTEIP = bundled("remoteip") + MARKS
HEADER = "RemoteIPHeader X-Forwarded-For\n"
BEHIND_PROXY = REMOTEIP + HEADER + "RemoteIPInternalProxy 127.0.0.1\n"


def via(chain, **others):
    return {"X-Forwarded-For": chain, **others}


def peer(client, headers=None):
    return client.request("/m", headers=headers).text.split()[0]


def test_the_chain_is_read_from_the_right_as_far_as_proxies_are_listed(serve):
    client = serve(BEHIND_PROXY + "RemoteIPInternalProxy 10.1 fd00::/8\n"
                   "RemoteIPTrustedProxy 198.51.100.0/24\n").connect()
    wanted = {
        "192.0.2.7": "192.0.2.7", "2001:DB8:0::7": "2001:db8::7", "::ffff:192.0.2.7": "192.0.2.7",
        "203.0.113.1, 192.0.2.7": "192.0.2.7", '"forged, 192.0.2.7': "192.0.2.7",
        "192.168.0.1,fd00::1 ,\t10.1.2.3": "192.168.0.1", "10.1.0.1, 10.1.0.2": "10.1.0.1",
        "192.0.2.7, 198.51.100.1": "192.0.2.7", "2001:db8::7, 198.51.100.1": "2001:db8::7",
        "192.0.2.7, unknown, 10.1.2.3": "10.1.2.3"}
    for private in ("10.1.0.1", "127.0.0.1", "172.31.0.1", "::1", "fd00::1", "::ffff:10.0.0.1"):
        wanted[f"{private}, 198.51.100.1"] = "198.51.100.1"
    for nonsense in ("", ",", "192.0.2.7,", "192.0.2", "localhost", "1" * 99):
        wanted[nonsense] = "127.0.0.1"
    assert {chain: peer(client, via(chain)) for chain in wanted} == wanted
    for last, client_address in [("192.0.2.8", "192.0.2.8"), ("10.1.0.1", "192.0.2.7")]:
        assert peer(client, via("192.0.2.7", **{"x-forwarded-for": last})) == client_address
    assert peer(client) == "127.0.0.1"


def test_an_address_may_have_a_port_brackets_or_a_zone(serve):
    client = serve(BEHIND_PROXY + "RemoteIPInternalProxy 10.1 fe80::/10\n"
                   "RemoteIPTrustedProxy 198.51.100.0/24\n").connect()
    longest = "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255"
    wanted = {
        "203.0.113.7:50123": "203.0.113.7", "[2001:db8::7]": "2001:db8::7",
        "[2001:db8::7]:443": "2001:db8::7", "::ffff:192.0.2.7:80": "192.0.2.7",
        "2001:db8:0:0:0:0:0:7:443": "2001:db8::7", "2001:db8::7:50123": "2001:db8::7",
        "2001:db8::7:443": "2001:db8::7:443", "fe80::7%eth0": "fe80::7",
        "[fe80::7%12]:50123": "fe80::7", f"[{longest}%eth0]:65535": "ffff:" * 7 + "ffff",
        "192.0.2.7:1, [fe80::1%25en0]:2, 10.1.0.1:3": "192.0.2.7",
        "192.0.2.7:1, 198.51.100.1:2": "192.0.2.7", "10.1.0.1:1, 198.51.100.1:2": "198.51.100.1"}
    for nonsense in ("192.0.2.7:", "192.0.2.7:http", "192.0.2.7:65536", "192.0.2.7:1:2", "[::2",
                     "[::2]x", "[::2]:", "[]", "[::2:50123]", "unknown:80", "unix:", "192.0.2.7%a"):
        wanted[nonsense] = "127.0.0.1"
    assert {chain: peer(client, via(chain)) for chain in wanted} == wanted


def test_only_a_listed_proxy_is_believed(serve):
    server = serve(BEHIND_PROXY + at("/closed", "Require ip 192.0.2.7 127.0.0.1"))
    stranger = server.connect(source="127.0.0.2")
    assert peer(stranger, via("192.0.2.7")) == "127.0.0.2"
    assert stranger.request("/closed", headers=via("192.0.2.7")).status == 403
    assert [server.request("/closed", headers=via(address)).status
            for address in ("192.0.2.7", "192.0.2.8")] == [404, 403]
    assert server.counters()["submitted"] == 1


def test_a_hosts_list_replaces_the_top_levels(serve):
    server = serve(BEHIND_PROXY + host("test") + host("own", "RemoteIPInternalProxy 127.0.0.2")
                   + host("real", at("/m", "RemoteIPHeader X-Real-IP")))
    headers = via("192.0.2.7", **{"X-Real-IP": "192.0.2.8"})
    assert [peer(server.connect(), {"Host": name, **headers})
            for name in ("test", "own", "real")] == ["192.0.2.7", "127.0.0.1", "192.0.2.8"]
    assert peer(server.connect(source="127.0.0.2"), {"Host": "own", **headers}) == "192.0.2.7"


def test_a_forwarded_client_is_not_local(serve):
    server = serve(BEHIND_PROXY + "RemoteIPInternalProxy 10.0.0.1\n" + at("/m", "Require local")
                   + at("/m/trusted", "RemoteIPTrustedProxy 127.0.0.1"))
    assert server.request("/m").status == server.request("/m", headers=via("::1")).status == 200
    for chain in ("192.0.2.7", "127.0.0.1, 192.0.2.7", "127.0.0.1, 10.0.0.1", "unknown", "",
                  "unknown, 127.0.0.1"):
        assert server.request("/m", headers=via(chain)).status == 403, chain
    assert server.request("/m/trusted", headers=via("192.168.0.1")).status == 403


def test_the_status_page_stays_closed_whatever_the_header_is_called(serve):
    server = serve(bundled("remoteip", "status") + at("/status", "SetHandler status")
                   + "RemoteIPHeader X-Mine\nRemoteIPInternalProxy 127.0.0.1\n")
    assert server.request("/status/metrics").status == 200
    for address in ("192.0.2.7", "127.0.0.1", "unknown"):
        assert server.request("/status/metrics", headers={"X-Mine": address}).status == 403


def test_the_logs(serve):
    server = serve(BEHIND_PROXY + STREAMS + 'CustomLog access.log "%a %h %{c}a"\n')
    for target in ("/", "/absent", "/s/download?size=9"):
        server.request(target, headers=via("192.0.2.7"))
    server.request("/")
    assert sorted(logged(server, 4)) == (["127.0.0.1 127.0.0.1 127.0.0.1"]
                                         + ["192.0.2.7 192.0.2.7 127.0.0.1"] * 3)
    server.expect_log(r"\[client 192\.0\.2\.7:0\].*download: done")


@ONCE
@pytest.mark.parametrize("line, cause", [
    (HEADER.strip(), "only from listed proxies"), ("RemoteIPHeader a:b", "not a header's name"),
    ("RemoteIPHeader Forwarded", "not a list of addresses"),
    ("RemoteIPInternalProxy ::1 proxy.example", '"proxy.example" is not an IP address'),
    ("RemoteIPTrustedProxy 10.0.0.0/33", "more bits"),
    ("RemoteIPProxyProtocol On", "unknown directive")])
def test_what_is_unsupported_is_refused(prepare, line, cause):
    assert cause in complaint(prepare(REMOTEIP + line), line)


def test_a_client_that_the_proxy_cannot_name_is_not_taken_for_the_proxy(serve):
    client = serve(BEHIND_PROXY + "RemoteIPInternalProxy 10.1\n"
                   + at("/build", "Require ip 10.0.0.0/8")).connect()
    assert [client.request("/build", headers=via(chain)).status
            for chain in ("10.2.0.1, 10.1.0.1", "unknown, 10.1.0.1")] == [200, 403]
