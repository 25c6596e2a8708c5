"""The static module."""
import email.policy
import email.utils
import os
import re
import resource
import signal
import socket
import stat
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from both_halves import descriptors, memory_bytes
from deploys import allow_crashes, refused
from harness import (BUNDLED_MODULES, EAGERD, EVERY_PROTOCOL, ONCE, SOURCE, bundled, curl, pool,
                     run, wait_until)

pytestmark = EVERY_PROTOCOL

DATE, EARLIER, LATER = (f"Sun, 06 Nov 1994 08:49:{second} GMT" for second in (37, 36, 38))
DIGITS = b"0123456789"


def static(lines="DocumentRoot www", at="/s"):
    return (f'LoadModule static "{BUNDLED_MODULES}/mod_static.so"\n'
            f"<Location {at}>\nSetHandler static\n{lines}\n</Location>\n")


def put(path, content=DIGITS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (784111777, 784111777))
    return path


@pytest.fixture
def site(prepare):
    """site(config) gives a running Server. Its `www` has a.txt, and secret.txt is beside that."""
    def start(config=static()):
        server = prepare(config, probe=False)
        server.www = server.folder / "www"
        put(server.www / "a.txt")
        put(server.folder / "secret.txt", b"secret")
        started.append(server)
        return server.start()

    started = []
    yield start
    for server in started:
        for client in server.clients:
            client.close()
        wait_until(lambda: not [name for name in descriptors(server) if "/www" in name],
                   "every file being closed")


def statuses(server, *paths):
    return [server.request("/s" + path).status for path in paths]


def test_files_and_their_types(site):
    server = site()
    for name, kind in [("b.html", "text/html"), ("deep/er/c.min.CSS", "text/css"),
                       ("中 文+%41?#.png", "image/png"), ("d.tar.gz", "application/gzip"),
                       ("e.unheard", "application/octet-stream"),
                       ("f.html/html", "application/octet-stream")]:
        put(server.www / name, name.encode())
        assert curl(f"{server.url}/s/{quote(name)}?v=1") == (200, kind, name)
    put(server.www / "empty", b"")
    assert curl(server.url + "/s/empty")[::2] == (200, "")
    assert statuses(server, "/absent", "/a.txt/", "/a.txt/b", "/" + "n" * 5000) == [404] * 4
    response = server.request("/s/a.txt", "PUT", b"x")
    assert (response.status, response.headers["allow"]) == (405, "GET, HEAD, OPTIONS")


def test_head_has_the_headers_of_get_and_ignores_a_range(site):
    client = site().connect()
    head = client.request("/s/a.txt", "HEAD", headers={"Range": "bytes=0-0"})
    get = client.request("/s/a.txt")
    for name in ("etag", "last-modified", "accept-ranges", "content-type", "content-length"):
        assert head.headers[name] == get.headers[name]
    assert (head.status, get.body, get.headers["last-modified"]) == (200, DIGITS, DATE)


def test_a_types_file_as_people_save_it(site, tmp_path):
    (tmp_path / "types").write_bytes(
        "\ufeffa/first ONE two\r\n\r\n# c/d three\r\n a/last\ttwo # one\r\ntext/plain txt".encode())
    server = site(static("DocumentRoot www\nTypesConfig ../types\nAddDefaultCharset utf-8"))
    for name, kind in [("x.one", "a/first"), ("x.two", "a/last"),
                       ("x.three", "application/octet-stream"),
                       ("x.txt", "text/plain; charset=utf-8")]:
        put(server.www / name)
        assert server.request("/s/" + name).headers["content-type"] == kind


def test_the_first_index_that_a_folder_has(site):
    server = site(static("DocumentRoot www\nDirectoryIndex first.txt index.html"))
    for name in ("index.html", "both/index.html", "both/first.txt", "odd/first.txt/x",
                 "odd/index.html", "none/x"):
        put(server.www / name, name.encode())
    assert [curl(f"{server.url}/s{path}", "-L")[1:] for path in ("", "/both", "/odd/")] == [
        ("text/html", "index.html"), ("text/plain", "both/first.txt"),
        ("text/html", "odd/index.html")]
    assert statuses(server, "/none/") == [404]
    for lines, status in (("", 200), ("DirectoryIndex Disabled", 404)):
        put(server.www / "Disabled")
        server.configure(static("DocumentRoot www\n" + lines), probe=False)
        server.ask("reload")
        assert statuses(server, "/") == [status]
    server.settle()


def test_a_folder_is_redirected_to_its_slash_on_this_host(site):
    server = site(static(at="/"))
    for name in ("example.org", "\\example.org", "中 %41?#\r\n"):
        (server.www / name).mkdir()
    for target, location in [
        ("/example.org?a=%20&b=/c?", "/example.org/?a=%20&b=/c?"),
        ("//example.org", "/example.org/"),
        ("/%2Fexample.org", "/example.org/"),
        ("//other.example/../example.org", "/example.org/"),
        ("http://other.example/example.org", "/example.org/"),
        ("/%5Cexample.org", "/%5Cexample.org/"),
        ("/" + quote("中 %41?#\r\n"), "/%E4%B8%AD%20%2541%3F%23%0D%0A/"),
    ]:
        if target[0] == "/" or server.protocol != "h2":  # which has no absolute form
            response = server.request(target)
            assert (response.status, response.headers["location"]) == (301, location)


def test_conditions_in_the_order_of_the_rfc(site):
    client = site().connect()
    tag = client.request("/s/a.txt").headers["etag"]
    match, none, since = "If-Match", "If-None-Match", "If-Modified-Since"
    unmodified, first = "If-Unmodified-Since", {"Range": "bytes=0-0"}
    for headers, status in [
        ({none: tag}, 304), ({none: f'"a,b" , W/{tag}'}, 304), ({none: "*"}, 304),
        ({none: '"a"', none.lower(): tag}, 304), ({none: tag[:-1]}, 200), ({none: '"a"'}, 200),
        ({since: DATE}, 304), ({since: LATER}, 304), ({since: EARLIER}, 200),
        ({since: "Sunday, 06-Nov-94 08:49:37 GMT"}, 304),
        ({since: "Sun Nov  6 08:49:37 1994"}, 304),
        ({since: DATE + ", " + DATE}, 200), ({since: DATE, since.lower(): DATE}, 200),
        ({none: '"a"', since: DATE}, 200), ({none: tag, since: EARLIER}, 304),
        ({match: f'"a", {tag}'}, 200), ({match: "*"}, 200), ({match: "W/" + tag}, 412),
        ({unmodified: DATE}, 200), ({unmodified: EARLIER}, 412), ({unmodified: "soon"}, 200),
        ({match: tag, unmodified: EARLIER}, 200), ({match: '"a"', unmodified: DATE}, 412),
        ({match: '"a"', none: tag}, 412), ({unmodified: EARLIER, since: DATE}, 412),
        ({none: tag, "Range": "bytes=99-"}, 304), ({match: '"a"', **first}, 412),
        ({"If-Range": tag, **first}, 206), ({"If-Range": DATE, **first}, 206),
        ({"If-Range": "W/" + tag, **first}, 200), ({"If-Range": LATER, **first}, 200),
        ({"If-Range": '"a"', "Range": "bytes=99-"}, 200), ({"If-Range": tag}, 200),
    ]:
        response = client.request("/s/a.txt", headers=headers)
        assert response.status == status, headers
        assert status == 412 or response.headers["etag"] == tag
    assert client.request("/s/a.txt", "HEAD", headers={none: tag}).status == 304
    assert client.request("/s/absent", headers={match: tag}).status == 404


def test_any_change_gives_a_new_tag_and_no_date_is_in_the_future(site):
    server = site()
    file, tags = server.www / "a.txt", set()
    for content, nanoseconds in ((b"a", 1), (b"b", 2), (b"bb", 2), (b"bb", 4 * 10**18)):
        file.write_bytes(content)
        os.utime(file, ns=(0, nanoseconds))
        headers = server.request("/s/a.txt").headers
        tags.add(headers["etag"])
    assert len(tags) == 4
    date = email.utils.parsedate_to_datetime
    assert date(headers["last-modified"]) <= date(headers["date"])
    unsettled = {"Range": "bytes=0-0", "If-Range": headers["last-modified"]}
    assert server.request("/s/a.txt", headers=unsettled).status == 200


@pytest.mark.parametrize("seconds", [1, 1700000000])
def test_releases_with_one_fixed_time_and_size_are_told_apart(site, seconds):
    server = site()
    client = server.connect()

    def release(name, size, last):
        with open(server.www / "next", "wb") as file:
            file.seek(size - 1)
            file.write(last)
        os.utime(server.www / "next", (seconds, seconds))
        (server.www / "next").rename(server.www / name)
        return client.request("/s/" + name, "HEAD").headers["etag"]

    for size in (10, 100000, 20 << 20):
        old, new = release("app.js", size, b"1"), release("app.js", size, b"2")
        assert [client.request("/s/app.js", "HEAD", headers={"If-None-Match": tag}).status
                for tag in (old, new)] == [200, 304]
    assert release("app.js", 100000, b"1") == release("copy.js", 100000, b"1")


@ONCE
def test_a_remembered_checksum_ends_with_a_write_in_place(site):
    server = site()
    file = server.www / "a.txt"
    wait_until(lambda: time.time() > file.stat().st_ctime + 3, "a checksum being worth keeping")
    tag = server.request("/s/a.txt").headers["etag"]
    assert server.request("/s/a.txt", headers={"If-None-Match": tag}).status == 304
    put(file, DIGITS[::-1])
    assert server.request("/s/a.txt", headers={"If-None-Match": tag}).status == 200


def test_a_placeholder_time_is_no_date(site):
    server = site()
    for seconds in (0, 1, 315532800, 499162500):  # OSTree, Nix, zip, npm
        os.utime(server.www / "a.txt", (seconds, seconds))
        date = email.utils.formatdate(seconds, usegmt=True)
        for headers in ({"If-Modified-Since": date}, {"If-Range": date, "Range": "bytes=0-0"}):
            response = server.request("/s/a.txt", headers=headers)
            assert response.status == 200 and "last-modified" not in response.headers


def test_ranges(site):
    server, huge = site(), "9" * 30
    client = server.connect()

    def ask(value, name="a.txt"):
        response = client.request("/s/" + name, headers={"Range": value})
        return response.status, response.headers.get("content-range"), response.body

    for value, first, last in [("0-0", 0, 0), ("2-5", 2, 5), ("7-", 7, 9), ("-3", 7, 9),
                               ("9-10", 9, 9), ("-11", 0, 9), (f"1-{huge}", 1, 9),
                               (f"-{huge}", 0, 9), ("20-30 , 1-2,", 1, 2),
                               ("0-," * 200, 0, 9), ("1-2,6-7,2-6", 1, 7)]:
        assert ask("Bytes=" + value) == (206, f"bytes {first}-{last}/10", DIGITS[first:last + 1])
    for value in ("10-", "10-20", "-0", f"{huge}-", "10-,20-"):
        assert ask("bytes=" + value)[:2] == (416, "bytes */10")
    for value in ("", "-", "5", "5-2", "a-b", "1-2x", "+1-2", "--1", "0-1,x", "0-," * 201):
        assert ask("bytes=" + value) == (200, None, DIGITS)
    assert ask("lines=0-1") == (200, None, DIGITS)

    put(server.www / "empty", b"")
    assert ask("bytes=-1", "empty") == (200, None, b"")
    with open(server.www / "sparse", "wb") as file:
        file.seek(5 << 30)
        file.write(b"end")
    assert ask("bytes=-3", "sparse") == (206, "bytes 5368709120-5368709122/5368709123", b"end")


def parts_of(content_type, body):
    """As Python's own reader of MIME finds them."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    message = email.message_from_bytes(head + body, policy=email.policy.HTTP)
    assert message.get_content_type() == "multipart/byteranges" and not message.defects
    return [(part["Content-Type"], part["Content-Range"], part.get_payload(decode=True))
            for part in message.iter_parts()]


def test_several_ranges_come_as_parts(site):
    server = site(static() + bundled("deflate") + "SetOutputFilter DEFLATE\n")
    content = os.urandom(1 << 20).hex().encode()
    put(server.www / "big.txt", content)
    client, size = server.connect(), len(content)
    many = [(at, at + 200) for at in range(0, 200000, 1000)]
    for value, wanted in [
        ("0-99,1000100-1000199", [(0, 99), (1000100, 1000199)]),
        ("-1, 0-0, 9999999-", [(size - 1, size - 1), (0, 0)]),
        ("500-600,0-9,10-19,550-700", [(500, 700), (0, 9), (10, 19)]),
        ("1-700000,900000-", [(1, 700000), (900000, size - 1)]),
        (",".join(f"{first}-{last}" for first, last in many), many),
    ]:
        response = client.request("/s/big.txt", headers={"Range": "bytes=" + value,
                                                         "Accept-Encoding": "gzip"})
        assert response.status == 206 and "content-range" not in response.headers
        assert parts_of(response.headers["content-type"], response.body) == [
            ("text/plain", f"bytes {first}-{last}/{size}", content[first:last + 1])
            for first, last in wanted]
    assert curl(server.url + "/s/a.txt", "-r", "0-1,5-6")[0] == 206


def test_large_ranges_hold_neither_memory_nor_a_worker(site):
    server = site(static() + pool(MaxThreads=1))
    with open(server.www / "sparse", "wb") as file:
        file.truncate(6 << 30)

    def resident_kib():
        return memory_bytes(server, "VmRSS") >> 10

    before = resident_kib()
    client = server.connect(receive_buffer=65536).start(
        "/s/sparse", headers={"Range": f"bytes=0-{(1 << 30) - 1},{2 << 30}-"})
    head = client.response(to_head=True)
    assert head.status == 206 and 0 < int(head.headers["content-length"]) - (5 << 30) < 1000
    assert statuses(server, "/a.txt") == [200] and resident_kib() - before < 64 << 10


def test_curl_resumes_a_download(site, tmp_path):
    server, content = site(), os.urandom(3 << 20)
    put(server.www / "big", content)
    copy = put(tmp_path / "copy", content[:1234567])
    assert curl(server.url + "/s/big", "-C", "-", "-o", copy)[0] == 206
    assert copy.read_bytes() == content


def test_no_spelling_of_a_path_leaves_the_root(site):
    server = site()
    for path in ("/../secret.txt", "/%2e%2e/secret.txt", "/..%2Fsecret.txt", "/..%5Csecret.txt",
                 "/%252e%252e/secret.txt", "/%c0%ae%c0%ae/secret.txt", "../secret.txt",
                 f"/{server.folder}/secret.txt", f"/%2F{server.folder}/secret.txt"):
        assert statuses(server, path) == [404], path
    assert statuses(server, "/../../secret.txt", "/a.txt%00.html") == [400, 400]


def test_a_link_is_followed_only_inside_the_root(site):
    server = site()
    put(server.folder / "www-old/secret.txt")
    (server.www / "in").mkdir()
    for name, target in {"in/up": "../a.txt", "same": "in", "loop": "loop", "broken": "absent",
                         "out": "../secret.txt", "chain": "out", "parent": "..",
                         "absolute": server.folder / "secret.txt", "sibling": "../www-old",
                         "in/index.html": "../../secret.txt", "nowhere": "../absent"}.items():
        (server.www / name).symlink_to(target)
    assert statuses(server, "/in/up", "/same/up", "/loop", "/broken") == [200, 200, 404, 404]
    assert statuses(server, "/out", "/chain", "/parent", "/parent/secret.txt", "/absolute",
                    "/sibling/secret.txt", "/in/", "/nowhere") == [403] * 8


def test_a_link_is_judged_by_where_it_leads(site):
    server = site(static("DocumentRoot www\nDirectoryIndex first.txt index.html"))
    put(server.www / "in/index.html")
    (server.folder / "alias").symlink_to("www")
    for name, target in {"file": server.www / "a.txt", "folder": server.www / "in",
                         "root": server.www, "detour": "../www/a.txt", "parent": server.folder,
                         "aliased": server.folder / "alias/a.txt", "in/out": server.folder,
                         "broken": server.www / "absent", "lost": server.folder / "absent",
                         "magic": f"/proc/self/root{server.folder}/secret.txt"}.items():
        (server.www / name).symlink_to(target)
    for path in ("/file", "/folder/", "/folder/index.html", "/root/root/a.txt", "/detour",
                 "/aliased"):
        assert server.request("/s" + path).body == DIGITS, path
    assert statuses(server, "/folder", "/root") == [301] * 2
    assert statuses(server, "/broken", "/folder/absent", "/file/", "/file/x") == [404] * 4
    assert statuses(server, "/lost", "/magic", "/folder/out/secret.txt", "/parent/absent",
                    "/parent/www/a.txt") == [403] * 5


def test_an_error_document_may_be_an_absolute_link_inside_the_root(site):
    server = site()
    (server.www / "404.txt").symlink_to(server.www / "a.txt")
    server.configure(static() + "ErrorDocument 404 /s/404.txt", probe=False)
    server.ask("reload")
    server.settle()
    assert server.request("/absent").body == DIGITS


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_link_that_keeps_changing_never_leads_out(site, is_absolute):
    server, done = site(), threading.Event()
    put(server.www / "inside/secret.txt", b"public")
    (server.www / "link").symlink_to("inside")

    def swap():
        while not done.is_set():
            for target in ("..", "inside"):
                (server.www / "next").symlink_to(server.www / target if is_absolute else target)
                (server.www / "next").rename(server.www / "link")

    client, seen = server.connect(), set()

    def has_seen_both():
        response = client.request("/s/link/secret.txt")
        assert response.status != 200 or response.body == b"public"
        seen.add(response.status)
        return {200, 403} <= seen

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        wait_until(has_seen_both)
        for _ in range(1000):
            has_seen_both()
    finally:
        done.set()
        swapper.join()


def test_dot_files_are_hidden(site):
    server = site()
    hidden = ["/.env", "/.git/config", "/a/.b", "/.well-known/.b", "/.well-known2/b", "/.well"]
    for path in (*hidden, "/.well-known/acme-challenge/b", "/a/b.", "/.git/index.html"):
        put(server.www / path[1:])
    assert statuses(server, *hidden, "/%2eenv", "/a%2F.b", "/.git", "/.git/") == [404] * 10
    assert statuses(server, "/.well-known/acme-challenge/b", "/a/b.") == [200, 200]


def test_a_fifo_or_a_socket_blocks_no_worker(site, monkeypatch):
    server = site(static() + pool(MaxThreads=1))
    monkeypatch.chdir(server.www)
    os.mkfifo("index.html")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    assert statuses(server, "/index.html", "/", "/socket", "/a.txt") == [404, 404, 404, 200]


def test_a_device_is_not_served(site):
    server = site()
    try:
        os.mknod(server.www / "zero", stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
    except PermissionError:
        pytest.skip("only root can make a device")
    assert statuses(server, "/zero") == [404]


def test_a_user_reads_only_what_it_may(site):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        put(root / "open").chmod(0o444)
        put(root / "closed").chmod(0)
        put(root / "unlisted/index.html").chmod(0o444)
        (root / "unlisted").chmod(0o311)
        for name in ("open", "closed"):
            (root / f"to-{name}").symlink_to(root / name)
        root.chmod(0o711)
        server = site(static(f"DocumentRoot {root}") + ("User nobody" if os.geteuid() == 0 else ""))
        assert statuses(server, "/open", "/closed", "/unlisted/") == [200, 403, 200]
        assert statuses(server, "/to-open", "/to-closed") == [200, 403]


def test_a_root_that_a_deploy_points_elsewhere(site):
    server = site()
    put(server.folder / "www2/a.txt", b"new")
    current = server.folder / "current"
    current.symlink_to(server.www)
    server.configure(static("DocumentRoot current"), probe=False)
    server.ask("reload")
    server.settle()
    assert server.request("/s/a.txt").body == DIGITS
    current.unlink()
    assert statuses(server, "/a.txt") == [503]
    server.expect_log("cannot open DocumentRoot .*current: No such file")
    current.symlink_to("www2")
    assert server.request("/s/a.txt").body == b"new"


def test_a_missing_root_fails_the_check_but_keeps_no_server_down(site):
    server = site()
    allow_crashes(server)
    server.www.rename(server.folder / "away")
    cause = f"eagerd.conf:6: DocumentRoot {server.www}: No such file or directory"
    result = run(EAGERD, "-t", "-f", server.config)
    assert (result.returncode, result.stderr) == (1, f"{server.folder}/{cause}\n")

    os.kill(server.pid, signal.SIGKILL)
    server.expect_log("respawned")
    server.expect_log(r"\[core:warn\].*" + re.escape(cause))
    server.ask("reopen")
    server.settle()
    assert cause in refused(server, "reload")
    server.settle()
    assert [server.request(path).status for path in ("/s/a.txt", "/elsewhere")] == [503, 404]
    server.expect_log("cannot open DocumentRoot")
    (server.folder / "away").rename(server.www)
    assert statuses(server, "/a.txt") == [200]


def test_slow_downloads_hold_no_worker_and_outlast_their_file(site):
    server, content = site(static() + pool(MaxThreads=1)), os.urandom(1 << 20) * 32
    big = put(server.www / "big", content)
    clients = [server.connect(receive_buffer=65536).start("/s/big") for _ in range(5)]
    server.wait_for(completed=5, active=0)
    wait_until(lambda: descriptors(server).count(str(big)) == 5)
    assert statuses(server, "/a.txt") == [200]
    put(server.www / "next").rename(big)
    server.ask("reload")
    server.settle()
    for client in clients[1:]:
        client.reset()
    assert clients[0].response().body == content
    assert clients[0].request("/s/a.txt").status == 200


def test_a_bad_setting_fails_the_deploy(site):
    server = site()
    server.allow_log(r"\[static:error\]")
    put(server.folder / "utf16", "a/b c".encode("utf-16"))
    put(server.folder / "large", b"#" * ((1 << 20) + 1))
    for line, cause in [("DocumentRoot absent", "absent: No such file"),
                        ("DocumentRoot secret.txt", "Not a directory"),
                        ("DirectoryIndex a ../b", "../b: it must be a name"),
                        ("DirectoryIndex" + " a" * 65, "too many arguments"),
                        ("AddDefaultCharset 'utf 8'", "a name like utf-8"),
                        ("Precompressed gzip lzma", "lzma: it must be Off"),
                        ("Precompressed br br", "at most once each"),
                        ("TypesConfig absent", "media-types"),
                        ("TypesConfig secret.txt", "secret.txt:1: a line must be like"),
                        ("TypesConfig utf16", "save it as UTF-8"),
                        ("TypesConfig large", "at most 1M")]:
        server.configure(static("DocumentRoot www\n" + line), probe=False)
        assert cause in refused(server, "reload")
    assert statuses(server, "/a.txt") == [200]


@ONCE
def test_the_manual_has_the_directives_and_their_defaults(prepare):
    listing = run(EAGERD, "-L", "-f", prepare(static(), probe=False).config).stdout
    listed = re.findall(r"^(\S.*)\n(?:\t.*\n)*?\tDefault: (.*)\n\tModule: static", listing, re.M)
    section = (SOURCE / "docs/configuring/static.md").read_text().split("\n## ")[1]
    assert len(listed) == 5 and listed == re.findall(r"^\| `(.*?)` \| `?(.*?)`? \|", section, re.M)


@ONCE
def test_the_charset_on_is_httpds(site):
    response = site(static("DocumentRoot www\nAddDefaultCharset On")).request("/s/a.txt")
    assert response.headers["content-type"] == "text/plain; charset=iso-8859-1"


@ONCE
def test_a_shortage_of_descriptors_gets_503_and_passes(site):
    server = site()
    client, pid = server.connect(), server.pid
    assert client.request("/s/absent").status == 404
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    taken = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    first_free = min(set(range(len(taken) + 1)) - taken)
    (server.www / "link").symlink_to("a.txt")  # for which the root is opened too
    for limit, what in (first_free, "DocumentRoot .*"), (first_free + 1, "/s/link"):
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limits[1]))
        assert client.request("/s/link").status == 503
        server.expect_log(f"cannot open {what}: Too many open files")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert client.request("/s/a.txt").body == DIGITS
