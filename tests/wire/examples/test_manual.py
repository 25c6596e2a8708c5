"""Builds and runs the manual's C examples, as docs/internals/contributing.md describes."""
import re
import socket

import pytest

from client import PATIENCE
from harness import CC, SOURCE, run, wait_until
from installation import output
from manual import BLOCKS

MODULES = [block for block in BLOCKS if block.module]
PROGRAMS = [block for block in BLOCKS if block.is_program]
FRAGMENTS = [block for block in BLOCKS
             if block.language == "c" and block not in MODULES + PROGRAMS]

STRICT = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-unused-parameter"]
LIBRARIES = {"eagerd_json.h": "-ljansson", "jansson.h": "-ljansson", "sqlite3.h": "-lsqlite3",
             "CUnit/": "-lcunit"}
SYSTEM_HEADERS = "errno fcntl poll pthread stdatomic stdbool stdio stdlib string unistd".split()


def each(blocks):
    assert blocks
    return pytest.mark.parametrize("block", blocks, ids=lambda block: block.place)


def located(block):
    """So that the compiler's messages point into the page."""
    return f'#line {block.line} "{block.page}"\n{block.text}'


def libraries(block):
    return [flag for header, flag in LIBRARIES.items() if f"<{header}" in block.text]


def build(installed, block, folder):
    source = folder / f"mod_{block.module}.c"
    source.write_text(located(block))
    output(installed.bin / "eagerxs", "-c", f"-Wc,{' '.join(STRICT)}", source, *libraries(block),
           env=installed.environment())


def config_for(block):
    """The page's own, if one that mounts the module comes before the next module."""
    name = block.module
    config = (f"<Location /example>\n{'Filter' if '.filter' in block.text else 'SetHandler'} "
              f"{name}\n</Location>")
    for later in BLOCKS[BLOCKS.index(block) + 1:]:
        if later.page != block.page or later.module:
            break
        if later.language == "apache" and re.search(rf"(SetHandler|LoadModule) +{name}\b",
                                                    later.text):
            config = later.text
            break
    config = re.sub(rf"(?m)^(Listen|LoadModule +{name}) .*", "", config)
    return f"LoadModule {name} mod_{name}.so\n{config}"


def is_mounted(block):
    """Unlike one that only a Collect, Notify or ConfigCentre line names."""
    return (not re.search(r"\.(collectors|notifiers|centres)\b", block.text)
            or "eg_route" in block.text)


@each([block for block in MODULES if not is_mounted(block)])
def test_a_module_without_a_mount_fits_its_config(installed, prepare, block):
    """It is not started, since it would send to whatever its page names."""
    server = prepare(config_for(block), probe=False)
    build(installed, block, server.folder)
    output(installed.eagerd, "-t", "-f", server.config,
           env={**installed.environment(), "EAGERD_MODULES": str(installed.lib / "eagerd")})


@each([block for block in MODULES if is_mounted(block)])
def test_a_module_is_served(installed, prepare, block):
    config = config_for(block)
    server = prepare(config, probe=False)
    build(installed, block, server.folder)
    server.start(env={"EAGERD_MODULES": str(installed.lib / "eagerd")})
    user = "Require" if ".providers" in block.text else block.module
    mount = re.search(rf"<Location (\S+)>[^<]*\b{user}\b", config, re.I)[1].rstrip("/")
    routes = re.findall(r'eg_route\w*\(\w+, "(?:(\w+) )?(/[^"]*)"', block.text)
    for method, pattern in routes or [("GET", "/")]:
        with server.connect() as client:  # only the status is read, since a stream has no end
            client.start(mount + re.sub(r"{.*?}", "1", pattern), method or "GET")
            status = client.response(to_head=True).status
        assert status < 500 and status != 405, (method, pattern)
        assert status != 404 or not routes or "404" in block.text, (method, pattern)


@each(PROGRAMS)
def test_a_program_succeeds(installed, tmp_path, block):
    for name in re.findall(r"mod_(\w+)\.so", block.text):
        named = [module for module in MODULES if module.module == name]
        if named:  # that of its own page, or else the first
            build(installed, max(named, key=lambda module: module.page == block.page), tmp_path)
    (tmp_path / "program.c").write_text(located(block))
    output(*CC, *STRICT, "program.c", *installed.kit_flags(), *libraries(block), "-o", "program",
           cwd=tmp_path)
    output("./program", cwd=tmp_path,
           env={**installed.environment(), "EAGERD_MODULES": str(installed.lib / "eagerd")})


@each(FRAGMENTS)
def test_a_fragment_compiles(installed, tmp_path, block):
    headers = [f"{name}.h" for name in SYSTEM_HEADERS]
    headers += [path.name for path in installed.include.glob("*.h")]
    given = re.search(r"<!-- given: (.*?)-->", block.lead, re.DOTALL)
    code = located(block)
    if not re.search(r"^(static .*\) {|EG_MODULE\()", block.text, re.MULTILINE):
        code = f"int fragment(eg_request *req, eg_mount *mount) {{\n{code}return 0;\n}}\n"
    (tmp_path / "fragment.c").write_text("".join(f"#include <{name}>\n" for name in headers)
                                         + (given[1] if given else "") + "\n" + code)
    result = run(*CC, *STRICT, "-Wno-unused", "-fsyntax-only",
                 f"-I{installed.include}", tmp_path / "fragment.c")
    assert result.returncode == 0, (
        f"{result.stderr}\nDeclare what it takes for granted above it: <!-- given: int name; -->")


def test_the_reference_has_every_function_with_its_arguments_and_every_error():
    code = "".join(path.read_text() for path in (SOURCE / "include").glob("*.h")
                   if path.name != "eagerd_test.h")
    declared = set()
    for name, parameters in re.findall(r"^(?:EG_API|static inline) [^(;]*\b(eg_\w*[a-z])\((.*?)\)"
                                       r"(?: EG_PRINTF\(.*?\))?(?:;| {)", code, re.M | re.S):
        parameters = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", parameters)
        parameters = [] if parameters == "void" else parameters.split(",")
        declared.add(f"{name}({', '.join(re.split('[ *]', text)[-1] for text in parameters)})")
    page = (SOURCE / "docs/reference/api.md").read_text()
    assert set(re.findall(r"`(eg_\w+\(.*?\))`", page)) == declared
    assert set(re.findall(r"`(EG_E\w+)`", page)) == set(re.findall(r"(EG_E\w+) = -", code))


def test_the_provider_of_the_access_page_lets_in_the_teams_named(installed, prepare):
    block = next(block for block in MODULES if block.page == "docs/configuring/access.md")
    server = prepare(config_for(block), probe=False)
    build(installed, block, server.folder)
    server.start(env={"EAGERD_MODULES": str(installed.lib / "eagerd")})
    assert [server.request("/staff/hello", headers={"X-Team": team}).status
            for team in ("blue", "green")] == [200, 403]


def test_the_collector_of_the_monitoring_page_sends_each_executors_load(installed, prepare):
    block = next(block for block in MODULES if block.page == "docs/operating/monitoring.md")
    with socket.socket(type=socket.SOCK_DGRAM) as agent:
        agent.bind(("127.0.0.1", 0))
        agent.settimeout(PATIENCE)
        config, count = re.subn(r"port=\d+ every=\w+", f"port={agent.getsockname()[1]} every=100ms",
                                config_for(block))
        assert count == 1
        server = prepare(config)
        build(installed, block, server.folder)
        server.start().hold(2)
        wait_until(lambda: agent.recv(512) == b"eagerd.default.active:2|g\n")
        server.gate.release(2)
        assert server.stop() == 0
