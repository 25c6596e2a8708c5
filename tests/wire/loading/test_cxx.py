"""Modules in C++: exceptions that eagerd.hpp catches, and names in stacks."""
import functools
import re
import shutil
from pathlib import Path

import pytest

from deploys import BUILDS, allow_crashes
from harness import SANITIZED, SOURCE, at
from installation import output
from manual import BLOCKS

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="there is no c++; install g++")

THROWER = r"""
#include <eagerd.hpp>
#include <stdexcept>

namespace shop {
struct basket {
    int *items;
    __attribute__((always_inline)) int first() const { return *items; }
    template <typename T> __attribute__((noinline)) T total(T more) { return first() + more; }
};
static int crash(eg_request *req) noexcept {
    return eg_text(req, basket{(int *)eg_query(req, "absent")}.total(1), "");
}
}

static eg_job *job;
static int run(void *) { throw std::out_of_range("in a job"); }
static void done(void *, int result) { eg_log(nullptr, EG_LOG_NOTICE, "done with %d", result); }
static int fail(eg_request *req) {
    eg_text(req, 200, "half done");
    throw std::runtime_error("no stock\nof %s");
}
static int filter(eg_request *req) {
    eg_next(req);
    if (eg_query(req, "filter"))
        throw 7;
    return 0;
}
static int init(eg_mount *mount) {
    if (getenv("INIT_THROWS"))
        throw std::invalid_argument("no database");
    if (!job)
        job = eg_add_job(mount, "job", nullptr, eg::guarded<run>, eg::guarded<done>);
    if (eg_mount_path(mount) != std::string("/x"))
        return 0;
    constexpr auto submit = [](eg_request *req) -> int {
        return eg_submit(job, nullptr) || eg_text(req, 200, "");
    };
    return eg_route(mount, "/fail", eg::guarded<fail>) || eg_route(mount, "/bare", fail) ||
           eg_route(mount, "/submit", eg::guarded<submit>) ||
           eg_route(mount, "/crash", eg::guarded<shop::crash>);
}
EG_MODULE(x, .init = eg::guarded<init>, .filter = eg::guarded<filter>);
"""


@functools.cache
def built(*flags):
    source = Path(BUILDS.name, "mod_x.cpp")
    source.write_text(THROWER)
    module = source.with_name(f"mod_x{''.join(flags)}.so")
    output("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", *flags,
           f"-I{SOURCE}/include", source, "-o", module)
    return module


@pytest.fixture
def thrower(prepare):
    def make(*flags):
        server = prepare("LoadModule x mod_x.so\n" + at("/x", "SetHandler x")
                         + at("/x/submit", "Filter x"))
        shutil.copy(built(*flags), server.folder / "mod_x.so")
        return server
    return make


def test_an_exception_is_logged_and_fails_only_its_request_or_task(thrower):
    server = thrower("-g").start()
    generation = server.pid
    response = server.request("/x/fail")
    assert response.status == 500 and "stock" not in response.text
    server.expect_log(r"/x/fail\] .*uncaught exception std::runtime_error: no stock\\\w+ %s")
    assert server.request("/x/submit?filter").status == 500
    server.expect_log(r"uncaught exception int\b")
    server.expect_log("uncaught exception std::out_of_range: in a job")
    server.expect_log("done with -1")
    assert server.pid == generation


@pytest.mark.skipif(SANITIZED, reason="it is about a server without a sanitizer")
def test_a_module_that_is_built_with_asan_can_throw(thrower):
    server = thrower("-fsanitize=address")
    server.start(env={"LD_PRELOAD": output("cc", "-print-file-name=libasan.so").strip()})
    assert server.request("/x/fail").status == 500
    server.expect_log("uncaught exception std::runtime_error")


def test_an_exception_in_init_fails_the_start_with_its_text(thrower):
    server = thrower("-g")
    server.allow_log("no database")
    assert "it logged: uncaught exception std::invalid_argument: no database" in server.refusal(
        env={"INIT_THROWS": "1"})


def test_the_manuals_example_works_with_the_installed_header(prepare, installed):
    server = prepare("LoadModule twice mod_twice.so\n" + at("/twice", "SetHandler twice"))
    [example] = [block for block in BLOCKS if block.language == "cpp"]
    (server.folder / "mod_twice.cpp").write_text(example.text)
    output(installed.bin / "eagerxs", "-c", "mod_twice.cpp", cwd=server.folder)
    assert server.start().request("/twice/21").text == "42"
    assert server.request("/twice/many").status == 500
    server.expect_log("uncaught exception std::invalid_argument: stoi")


@pytest.mark.parametrize("flags", [["-g"], []], ids=["-g", "no -g"])
def test_a_stack_has_demangled_names(thrower, flags):
    server = thrower(*flags).start()
    allow_crashes(server)
    assert server.request("/x/crash").status == 500
    server.expect_log(r"#\d+ shop::crash\(eg_request\*\) ")
    assert re.search(r"#\d+ int shop::basket::total<int>\(int\) ", server.log())
    assert ("#0 shop::basket::first() const at mod_x.cpp:" in server.log()) == bool(flags)
    assert " _Z" not in server.log()


def test_an_exception_without_the_wrapper_is_a_crash_that_shows_where_it_was_thrown(thrower):
    server = thrower("-g").start()
    allow_crashes(server)
    assert server.request("/x/bare").status == 500
    server.expect_log(r"#\d+ fail\(eg_request\*\) at mod_x.cpp:")
    assert " _Z" not in server.log()
