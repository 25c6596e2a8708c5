"""Loading modules, and the order of start, init, fini and stop."""
import re

import pytest

from harness import EAGERD, TEST_MODULES, api_at, compile_module, run


def life(server):
    return re.findall(r"life: (.*)", server.log())


def check(server, name="x"):
    server.configure(f"LoadModule {name} mod_x.so", probe=False)
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1, result
    assert "eagerd.conf:3: " in result.stderr and "mod_x.so" in result.stderr
    return result.stderr


def test_the_order_of_the_lifecycle(serve):
    server = serve(api_at("/b", "/a"))
    assert life(server) == ["start", "init /a", "init /b"]
    assert server.stop() == 0
    assert life(server)[3:] == ["fini /b", "fini /a", "stop"]


def test_a_check_runs_nothing(prepare):
    server = prepare(api_at("/broken"))
    result = run(EAGERD, "-t", "-f", server.config)
    assert (result.returncode, result.stderr) == (0, "Syntax OK\n")
    assert [path.name for path in server.folder.iterdir()] == ["eagerd.conf"]


def test_a_failed_init_undoes_what_succeeded(prepare):
    server = prepare(api_at("/a", "/broken", "/c"))
    assert re.search(r'eagerd.conf:\d+: the init of module "api" at /broken returned -1002 '
                     r"\(out of memory\)", server.refusal())
    assert life(server) == ["start", "init /a", "init /broken", "fini /a", "stop"]


def test_a_failed_start_runs_no_init_and_no_stop(prepare):
    server = prepare(api_at("/a"))
    assert 'the start of module "api" returned -1' in server.refusal(env={"API_START_FAILS": "1"})
    assert life(server) == ["start"]


def test_a_tie_fails_the_start_even_if_init_ignores_it(prepare):
    server = prepare("LoadModule x mod_x.so\n<Location /x>\nSetHandler x\n</Location>")
    compile_module(server.folder / "mod_x.so", """
        static int any(eg_request *req) { return eg_text(req, 200, ""); }
        static int init(eg_mount *mount) {
            eg_route(mount, "GET /{a}", any);
            eg_route(mount, "GET /{b}", any);
            return 0;
        }
        EG_MODULE(x, .init = init);""")
    assert 'bad route "GET /{b}": it ties with "GET /{a}"' in server.refusal()


@pytest.mark.parametrize("major, minor", [(1, 99), (2, 0), (0, 0)])
def test_another_abi_is_refused_with_both_versions_and_the_remedy(prepare, major, minor):
    server = prepare()
    compile_module(server.folder / "mod_x.so", f"""
        int eg_from_the_future(eg_mount *mount);
        const eg_descriptor eg_module_descriptor = {{
            {major}, {minor}, "x", .init = eg_from_the_future}};""")
    assert re.search(rf"ABI {major}\.{minor}, and this server has 1\.\d+; rebuild", check(server))


@pytest.mark.parametrize("source, cause", [
    ("int unrelated;", "its source needs EG_MODULE"),
    ("EG_MODULE(other);", 'holds the module "other", not "x"'),
    ("int absent(eg_mount *); EG_MODULE(x, .init = absent);", "undefined symbol: absent; is a lib"),
])
def test_a_module_that_was_built_wrongly(prepare, source, cause):
    server = prepare()
    compile_module(server.folder / "mod_x.so", source)
    assert cause in check(server)


def test_a_file_that_is_no_module(prepare):
    server = prepare()
    path = server.folder / "mod_x.so"
    assert "No such file" in check(server)
    path.write_text("#include <eagerd.h>\n")
    assert "not an ELF shared object" in check(server)
    whole = (TEST_MODULES / "mod_probe.so").read_bytes()
    for size in (0, 10, 100, 5000, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert "still being copied" in check(server, "probe")
