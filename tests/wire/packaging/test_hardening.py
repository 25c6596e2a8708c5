"""The hardening flags: what readelf finds in the build, and when configure leaves one out."""
import itertools
import os
import platform
import re
import shlex

import pytest

from harness import BUILD, BUNDLED_MODULES, CC, SOURCE, program
from installation import output

PROGRAMS = [BUILD / name for name in ("eagerd", "eagerctl", "eagerxs")]
KIT = BUILD / ".libs" / "libeagerd-test.so"
# sub $4096,%rsp, and then gcc's or clang's write to that page
PROBE = re.compile(rb"\x48\x81\xec\x00\x10\x00\x00\x48(\x83\x0c|\xc7\x04)\x24\x00")
COMPILER = shlex.join(itertools.takewhile(lambda word: not word.startswith("-"), CC))
X86 = platform.machine() == "x86_64"


def variables_of(folder):
    """What configure has decided there."""
    log = (folder / "config.log").read_text(errors="replace").rpartition("## Output variables")[2]
    return dict(re.findall(r"^(\w+)='(.*)'$", log, re.M))


def readelf(path, *options):
    return output(program("readelf"), "-W", *options, path, env={**os.environ, "LC_ALL": "C"})


# ---- The build under test ----

@pytest.fixture
def files():
    if re.search("--disable-hardening|--enable-hardening=no",
                 output(BUILD / "config.status", "--config")):
        pytest.skip("this build is configured without hardening")
    modules = sorted(BUNDLED_MODULES.glob("mod_*.so"))
    assert modules
    return [*PROGRAMS, KIT, *modules]


def test_relocations_are_read_only_and_no_stack_is_executable(files):
    for path in files:
        headers = readelf(path, "--program-headers", "--dynamic")
        assert "GNU_RELRO" in headers and re.search(r"\(FLAGS\).*BIND_NOW", headers), path
        assert re.search(r"GNU_STACK.* RW  ", headers) and "TEXTREL" not in headers, path
        assert bool(re.search(r"\(FLAGS_1\).* PIE", headers)) == (path in PROGRAMS), path


def test_buffers_on_the_stack_have_a_canary(files):
    for path in [*PROGRAMS, KIT, BUNDLED_MODULES / "mod_static.so"]:
        assert "__stack_chk_fail" in readelf(path, "--dyn-syms"), path


def test_an_optimised_build_is_fortified(files):
    chosen = variables_of(BUILD)
    flags = " ".join(chosen[name] for name in ("CC", "CPPFLAGS", "CFLAGS"))
    if re.search("-fsanitize=|_FORTIFY_SOURCE", flags) or not re.search(r"-O[^0](?!.*-O0)", flags):
        pytest.skip("this build's own flags rule that out, or decide it")
    for path in [*PROGRAMS, KIT, BUNDLED_MODULES / "mod_static.so"]:
        assert re.search(r"__v?snprintf_chk", readelf(path, "--dyn-syms")), path


@pytest.mark.skipif(not X86, reason="it looks for x86-64's code")
def test_a_large_frame_touches_each_page(files):
    for path in (BUILD / "eagerd", KIT):
        assert PROBE.search(path.read_bytes()), path


@pytest.mark.skipif(not X86, reason="only x86 has -fcf-protection")
def test_objects_are_marked_for_control_flow_protection(files):
    """The linker drops the mark if the C library's start files lack it, as Debian 12's do."""
    for path in (BUILD / "libserver.a", BUILD / "modules" / "static" / ".libs" / "mod_static.o"):
        for notes in readelf(path, "--notes").strip().split("\nFile: "):
            assert "x86 feature: IBT, SHSTK" in notes


# ---- configure ----

@pytest.fixture
def configure(tmp_path):
    """Returns the flags that it adds. It has a folder of links for its source, since it refuses one
    that has been built in, and the build's answers about libraries, which take most of its time."""
    for name in ("configure", "m4", "server"):
        (tmp_path / name).symlink_to(SOURCE / name)
    known = re.findall(r"^ac_cv_(?:header|lib)_\w+=\w+$",
                       (BUILD / "config.log").read_text(errors="replace"), re.M)

    def run_it(*arguments):
        output("./configure", "--no-create", *known, f"CC={COMPILER}", "CPPFLAGS=", "CFLAGS=-O2",
               "LDFLAGS=", *arguments, cwd=tmp_path, timeout=120)
        chosen = variables_of(tmp_path)
        return " ".join(chosen[name] for name in (
            "HARDENING_CPPFLAGS", "HARDENING_CFLAGS", "HARDENING_LDFLAGS", "PIE_LDFLAGS")).split()
    return run_it


def test_it_can_be_turned_off(configure):
    assert configure("--disable-hardening") == []


@pytest.mark.parametrize("own", ["CFLAGS=-O0", "CFLAGS=-O2 -fsanitize=undefined",
                                 "CPPFLAGS=-D_FORTIFY_SOURCE=1"])
def test_fortifying_gives_way_to_the_users_flags(configure, own):
    flags = configure(own)
    assert "-fstack-protector-strong" in flags and "FORTIFY" not in str(flags)


def test_a_flag_that_fails_or_is_ignored_is_left_out(configure, tmp_path):
    """The compiler lacks one flag, and its linker only warns of another."""
    script = tmp_path / "old-cc"
    script.write_text(f"""#!/bin/sh
for word; do
    shift
    case $word in
    -fstack-clash-protection) word=-funheard-of ;;
    -Wl,-z,now) word=-Wl,-z,unheard-of ;;
    esac
    set -- "$@" "$word"
done
exec {COMPILER} "$@"
""")
    script.chmod(0o755)
    flags = set(configure(f"CC={script}"))
    assert {"-fstack-protector-strong", "-pie", "-Wl,-z,relro", "-Wl,-z,noexecstack"} <= flags
    assert not {"-fstack-clash-protection", "-Wl,-z,now"} & flags
