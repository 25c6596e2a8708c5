"""AddressSanitizer and valgrind see mistakes with request memory, in an ordinary server."""
import pytest

from harness import EAGERD, SANITIZED, at, compile_module, program, run, wait_until
from installation import output

pytestmark = pytest.mark.skipif(SANITIZED, reason="it is about a server without a sanitizer")

CARELESS = r"""
#include <string.h>

static const char *volatile kept;

static int overflow(eg_request *req) {
    volatile char *memory = eg_alloc(req, 10);
    eg_alloc(req, 10);
    memory[10] = 1;
    return eg_text(req, 200, "");
}
static int underflow(eg_request *req) {
    volatile char *memory = eg_alloc(req, 5000);
    return eg_textf(req, 200, "%d", memory[-1]);
}
static int overread(eg_request *req) {
    return eg_textf(req, 200, "%d", eg_format(req, "%d", 42)[3]);
}
static int keep(eg_request *req) {
    kept = eg_format(req, "%s", eg_path(req));
    return eg_text(req, 200, kept);
}
static int stale(eg_request *req) {
    return eg_textf(req, 200, "%d", kept[0]);
}
static int init(eg_mount *mount) {
    return eg_route(mount, "/overflow", overflow) || eg_route(mount, "/underflow", underflow) ||
           eg_route(mount, "/overread", overread) || eg_route(mount, "/keep", keep) ||
           eg_route(mount, "/stale", stale);
}
EG_MODULE(careless, .init = init);
"""
CONFIG = "LoadModule careless mod_careless.so\n" + at("/", "SetHandler careless")
MISTAKES = {"overflow": "heap-buffer-overflow", "underflow": "heap-buffer-overflow",
            "overread": "heap-buffer-overflow", "stale": "heap-use-after-free"}
TEST = r"""
#include <eagerd_test.h>
int main(int count, char **targets) {
    eg_test *test = eg_test_open("Include eagerd.conf");
    int status = 200;
    for (int i = 1; i < count && status == 200; i++)
        status = eg_test_status(eg_test_send(test, "GET", targets[i], 0, 0, 0));
    eg_test_close(test);
    return status != 200;
}
"""


def careless(prepare, *flags):
    server = prepare(CONFIG, probe=False)
    compile_module(server.folder / "mod_careless.so", CARELESS, *flags)
    return server


def build_test(server, installed, *flags):
    (server.folder / "test.c").write_text(TEST)
    output("cc", "test.c", *flags, *installed.kit_flags(), "-o", "test", cwd=server.folder)


@pytest.mark.parametrize("route", MISTAKES)
def test_asan_in_the_server(prepare, route):
    server = careless(prepare, "-fsanitize=address")
    server.start(env={"LD_PRELOAD": output("cc", "-print-file-name=libasan.so").strip()})
    client = server.connect()
    for _ in range(2):
        assert client.request("/keep").text == "/keep"
    assert "Sanitizer" not in server.log()
    server.ask("reload")
    server.settle()
    client.request("/keep")
    client.start(f"/{route}")
    server.expect_log(rf"SUMMARY: AddressSanitizer: {MISTAKES[route]} .*careless.c:\d+ in {route}")
    server.allow_log(r"AddressSanitizer|\[core:(crit|error)\]")
    wait_until(lambda: "generation 3" in server.log(), "the next generation")
    assert server.request("/keep").status == 200


def test_asan_in_the_test_kit(prepare, installed):
    server = careless(prepare, "-fsanitize=address")
    build_test(server, installed, "-fsanitize=address")
    output("./test", "/keep", cwd=server.folder)
    for route, mistake in MISTAKES.items():
        assert mistake in run("./test", "/keep", f"/{route}", cwd=server.folder).stderr, route


@pytest.mark.parametrize("sanitizer, library", [("address", "libasan"), ("thread", "libtsan")])
def test_a_module_with_a_sanitizer_that_is_not_loaded_gets_the_remedy(prepare, sanitizer, library):
    result = run(EAGERD, "-t", "-f", careless(prepare, f"-fsanitize={sanitizer}").config)
    assert result.returncode == 1
    assert f"LD_PRELOAD=$(gcc -print-file-name={library}.so)" in result.stderr


@pytest.mark.extra
def test_valgrind_in_the_server(prepare):
    server = careless(prepare).start("-X", prefix=[program("valgrind"), "-q"])
    client = server.connect()
    assert client.request("/keep").status == 200
    assert "Invalid" not in server.log()
    for route in MISTAKES:
        assert client.request(f"/{route}").status == 200
        server.expect_log(rf"Invalid \w+ of size 1\n.* at \w+: {route} ")


@pytest.mark.extra
def test_valgrind_in_the_test_kit(prepare, installed):
    server = careless(prepare)
    build_test(server, installed)
    result = run(program("valgrind"), "./test", "/keep", *(f"/{route}" for route in MISTAKES),
                 cwd=server.folder)
    assert f"ERROR SUMMARY: {len(MISTAKES)} errors" in result.stderr
