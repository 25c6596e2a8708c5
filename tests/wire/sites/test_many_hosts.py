"""What a thousand hosts cost."""
from both_halves import memory_bytes, pids
from harness import SANITIZED, at, bundled, wait_until

HOSTS = 1000


def test_hosts_with_static_mounts_and_logs_share_memory_and_threads(prepare):
    server = prepare(bundled("static") + "IOThreads 2\n" + "".join(
        f"<VirtualHost *>\nServerName host{number}\nCustomLog {number}.log %U\n"
        + at("/", "SetHandler static", "DocumentRoot www") + "</VirtualHost>\n"
        for number in range(HOSTS)), probe=False)
    (server.folder / "www").mkdir()
    (server.folder / "www/a.css").write_text("a")
    client = server.start().connect()
    for number in range(HOSTS):
        response = client.request("/a.css", headers={"Host": f"host{number}"})
        assert response.headers["content-type"] == "text/css"
    wait_until(lambda: all((server.folder / f"{number}.log").read_text() == "/a.css\n"
                           for number in range(HOSTS)))

    assert sum(len(server.threads("log-", pid)) for pid in pids(server)) <= 4
    assert SANITIZED or memory_bytes(server, "RssAnon", "RssShmem") <= 30 << 20
