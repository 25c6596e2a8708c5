"""The cache of small files and of compressed files. A file counts as cached once the generation
answers for it without reading it."""
import gzip
import mmap
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from both_halves import descriptors, memory_bytes
from harness import EVERY_PROTOCOL, SANITIZED, at, bundled, wait_until
from intercepting import MARKS, host
from test_static import parts_of

SIZE = 20_000
OLD, NEW = (os.urandom(SIZE // 2).hex().encode() for _ in range(2))
GZIP = {"Accept-Encoding": "gzip"}
DEFLATE = bundled("deflate") + "SetOutputFilter DEFLATE\n"


def put(path, content=OLD):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, ns=(0, 1_700_000_000_000_000_001))
    return path


def mount(path, root, *lines):
    return at(path, "SetHandler static", f"DocumentRoot {root}", *lines)


def bytes_read(server, action):
    def count():
        return int(re.search(r"rchar: (\d+)", path.read_text())[1])

    path = Path(f"/proc/{server.pid}/io")
    before = count()
    action()
    return count() - before


def is_cached(server, target, headers=None):
    def get():
        assert server.request(target, headers=headers).status == 200

    return bytes_read(server, get) < SIZE // 2


def await_cached(server, target, headers=None):
    wait_until(lambda: is_cached(server, target, headers), f"{target} being cached")


def outcome(server, target, headers=None):
    response = server.request(target, headers=headers)
    if response.status != 200:
        return response.status
    return gzip.decompress(response.body) if headers else response.body


@pytest.fixture
def www():
    """A folder that any user can reach. /tmp may be a tmpfs, whose files are not cached."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def site(serve, www):
    return lambda config="", *lines: serve(
        bundled("static") + MARKS + mount("/f", www, *lines) + config)


def relink(link, target):
    link.with_name("next").symlink_to(target)
    link.with_name("next").rename(link)


def move_out(path, top):
    """The file keeps its inode, and if `path` is a folder, its ctime too."""
    path.rename(top / "outside")
    path.symlink_to(top / "outside")


# Each changes top/real, which is the root or its link's target, or else the file in it.
CHANGES = {
    "rewritten": (lambda top, file: put(file, NEW), NEW),
    "renamed-over": (lambda top, file: put(top / "next", NEW).rename(file), NEW),
    "written-by-another-name": (lambda top, file: put(top / "hard", NEW), NEW),
    "truncated": (lambda top, file: os.truncate(file, 100), OLD[:100]),
    "deleted": (lambda top, file: file.unlink(), 404),
    "now-a-folder": (lambda top, file: (file.unlink(), file.mkdir()), 301),
    "closed": (lambda top, file: file.chmod(0), 403),
    "folder-closed": (lambda top, file: file.parent.chmod(0), 403),
    "root-closed": (lambda top, file: (top / "real").chmod(0), 403),
    "above-root-closed": (lambda top, file: top.chmod(0), 503),
    "root-gone": (lambda top, file: shutil.rmtree(top / "real"), 503),
    "moved-out": (lambda top, file: move_out(file, top), 403),
    "link-out-to-the-same-inode": (lambda top, file: relink(file, top / "hard"), 403),
}


def await_held(server, target, file):
    """A file that is in demand is checked through a descriptor, for up to a second."""
    wait_until(lambda: outcome(server, target) == OLD and str(file) in server.descriptors(),
               f"{target} being held")


@pytest.mark.parametrize("root, path, is_held", [
    ("real", "a", False), ("link", "a", True), ("link", "b/c/a", False), ("real", "b/c/a", True),
    ("real", "b/c/d/e/a", False)])
def test_each_change_counts_at_the_next_request(serve, www, root, path, is_held):
    changes = dict(CHANGES)
    if "/" in path:
        changes["folder-moved-out"] = (lambda top, file: move_out(file.parent, top), 403)
        changes["top-folder-moved-out"] = (lambda top, file: move_out(top / "real/b", top), 403)
    if root == "link":
        put(www / "root-swapped/two" / path, NEW)  # now, since a young folder is never trusted
        changes["root-swapped"] = (lambda top, file: relink(top / "link", "two"), NEW)
    for name in changes:
        os.link(put(www / name / "real" / path), www / name / "hard")
        (www / name / "link").symlink_to("real")
    server = serve(bundled("static") + DEFLATE + "User nobody\n" * (os.geteuid() == 0)
                   + "".join(mount("/" + name, www / name / root) for name in changes))
    server.allow_log("cannot open DocumentRoot")
    for name, (change, wanted) in changes.items():
        target = f"/{name}/{path}"
        await_cached(server, target)
        assert outcome(server, target) == outcome(server, target, GZIP) == OLD
        if is_held:
            await_held(server, target, www / name / "real" / path)
        change(www / name, www / name / "real" / path)
        assert outcome(server, target, GZIP) == outcome(server, target) == wanted, name


def test_a_held_file_is_let_go_when_the_demand_ends(site, www):
    file, server = put(www / "a"), site()
    await_held(server, "/f/a", file)
    wait_until(lambda: str(file) not in server.descriptors(), "the file being closed")


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="there is no tmpfs at /dev/shm")
def test_a_store_to_a_mapping_on_tmpfs(serve, www):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        server = serve(bundled("static") + mount("/f", www) + mount("/t", folder))
        with open(put(Path(folder, "a")), "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:] = OLD
            put(www / "younger")
            await_cached(server, "/f/younger")
            assert outcome(server, "/t/a") == OLD
            mapping[:] = NEW
            assert outcome(server, "/t/a") == NEW


def test_links_and_index_files_below_the_root(site, www):
    server = site("", "DirectoryIndex first.html index.html")
    for name, content in [("one/a", OLD), ("two/a", NEW), ("index.html", OLD)]:
        put(www / name, content)
    (www / "folder").symlink_to("one")
    (www / "file").symlink_to(www / "one/a")
    for target, change in [("/f/folder/a", lambda: relink(www / "folder", "two")),
                           ("/f/file", lambda: relink(www / "file", "two/a")),
                           ("/f/", lambda: put(www / "first.html", NEW))]:
        await_cached(server, target)
        change()
        assert outcome(server, target) == NEW, target


def test_a_file_that_has_just_changed_is_read_each_time(site, www):
    """Where the kernel's clock for files is coarse, these writes share their ctime."""
    server = site(DEFLATE)
    for content in [OLD, NEW] * 10:
        file = put(www / "a", content)
        assert outcome(server, "/f/a", GZIP) == outcome(server, "/f/a") == content
        was_cached, changed = is_cached(server, "/f/a"), file.stat().st_ctime
        assert not was_cached or put(www / "now").stat().st_ctime - changed > 0.9


def test_a_store_to_a_mapping_that_was_already_dirty(site, www):
    server = site()
    with open(put(www / "a"), "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        if os.popen(f"stat -f -c %T {www}").read() == "tmpfs\n":
            pytest.skip("tmpfs sets no time for a store to a mapping")
        mapping[:] = OLD
        await_cached(server, "/f/a")
        mapping[:] = NEW
        assert outcome(server, "/f/a") == NEW


@EVERY_PROTOCOL
def test_a_cached_file_is_answered_like_any_other(site, www):
    server = site(DEFLATE + "Mark x\n", "Filter marks")
    put(www / "a.txt", OLD * 3)
    put(www / "empty", b"")
    shutil.copy2(www / "a.txt", www / "fresh.txt")
    tag = server.request("/f/a.txt").headers["etag"]
    await_cached(server, "/f/a.txt", GZIP)  # since the front would read the plain file

    def answer(name, method, headers):
        response = server.request("/f/" + name, method, headers=headers)
        kind = response.headers.get("content-type", "")
        if kind.startswith("multipart"):
            return parts_of(kind, response.body)
        return response.status, response.body, [
            line for line in response.lines if line[0].lower() not in ("date", "x-request-id")]

    many = ",".join(f"{first}-{first + 298}" for first in range(0, 60000, 300))
    for method, headers in [
            ("GET", {}), ("HEAD", {}), ("GET", GZIP), ("GET", GZIP), ("HEAD", GZIP),
            ("GET", {"If-None-Match": tag}), ("GET", {"Replace": "1"}),
            *[("GET", {"Range": "bytes=" + spans})
              for spans in ("5-9", "-7", "70000-", "1-2,8-9", many)]]:
        put(www / "fresh.txt", OLD * 3)
        assert answer("a.txt", method, headers) == answer("fresh.txt", method, headers), headers
    assert [outcome(server, "/f/empty") for _ in range(2)] == [b""] * 2
    wait_until(lambda: str(www) not in "".join(descriptors(server)), "every file being closed")


@EVERY_PROTOCOL
def test_a_large_file_is_compressed_once_for_each_level_and_version(site, www):
    server = site(DEFLATE + host("test") + host("fast", "DeflateCompressionLevel 1"))
    content = os.urandom(200_000).hex().encode()
    put(www / "app.js", content)
    for name, flag in ("test", 0), ("fast", 4):
        await_cached(server, "/f/app.js", {"Host": name, **GZIP})
        response = server.request("/f/app.js", headers={"Host": name, **GZIP})
        assert gzip.decompress(response.body) == content and response.body[8] == flag
        assert int(response.headers["content-length"]) == len(response.body)
    assert outcome(server, f"/m/later?path={www}/app.js", GZIP) == content[10:]
    put(www / "app.js", content[::-1])
    assert outcome(server, "/f/app.js", GZIP) == content[::-1]


def test_an_encoder_that_has_not_allowed_it_is_called_each_time(site, www):
    server = site("Mark x\n")
    server.allow_log("the encoder of module")
    put(www / "a")
    await_cached(server, "/f/a")
    assert outcome(server, "/f/a") == OLD != server.request("/f/a", headers={"Encode": "1"}).body
    assert server.request("/f/a", headers={"Encode": "1", "Fail-Encode": "1"}).status == 500


def test_the_cache_keeps_to_its_size_and_follows_the_demand(site, www):
    small, off = site("FileCacheSize 1M\n"), site("FileCacheSize 0\n")
    names = [put(www / str(number)).name for number in range(200)]
    await_cached(small, "/f/199")
    client = small.connect()

    def get_all():
        assert all(client.request("/f/" + name).body == OLD for name in names)

    get_all()
    assert bytes_read(small, get_all) >= 200 * SIZE - (1 << 20)
    for name in names[100:103]:
        await_cached(small, "/f/" + name)
    assert not any(is_cached(off, "/f/0") for _ in range(3))


def test_many_workers_share_a_cache_that_is_too_small(site, www):
    server = site(DEFLATE + "FileCacheSize 256K\n")
    contents = [put(www / str(number), os.urandom(SIZE)).read_bytes() for number in range(30)]
    await_cached(server, "/f/29")

    def browse(step):
        client = server.connect()
        for turn in range(150):
            number = turn * step % 30
            body = client.request(f"/f/{number}", headers=GZIP if turn % 2 else {}).body
            assert (gzip.decompress(body) if turn % 2 else body) == contents[number]

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(browse, range(8)))


def test_unread_compressed_files_keep_to_the_bound_on_responses(site, www):
    server = site(DEFLATE + "MaxBufferedResponses 16M\n")
    content = put(www / "a", os.urandom(4 << 20)).read_bytes()
    await_cached(server, "/f/a", GZIP)
    before = memory_bytes(server, "RssAnon")
    clients = [server.connect(receive_buffer=4096).start("/f/a", headers=GZIP) for _ in range(30)]
    wait_until(lambda: all(client.has_news() for client in clients), "the responses")
    assert SANITIZED or memory_bytes(server, "RssAnon") - before < 32 << 20
    assert all(gzip.decompress(client.response().body) == content for client in clients)


def test_a_module_finds_and_sends_a_file(site, www):
    server = site()
    put(www / "in/a")
    put(www / "secret")
    target = f"/m/found?root={www}/in&path="
    await_cached(server, target + "a")
    assert outcome(server, target + "a") == OLD[3:]
    for path in ("../secret", f"{www}/secret", "absent", "", "n" * 5000):
        assert b"names no file" in outcome(server, target + path)
    assert b"root folder" in outcome(server, f"/m/found?root={www}/absent&path=a")
    assert b"not valid" in outcome(server, "/m/found")
    assert b"not valid" in server.request(target + "a", headers={"Forge": "1"}).body
    assert b"not allowed" in server.request(target + "a", headers={"Allow": "1"}).body
