"""What `configure` and `make install` give to someone who has nothing else of the checkout."""
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUNDLED_MODULES, SOURCE, run
from installation import Installation, output

HELLO = """\
#include <eagerd.h>

static int hello(eg_request *req) {
    return eg_text(req, 200, "Hello, World!");
}

static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", hello);
}

EG_MODULE(hello, .init = init);
"""


@pytest.mark.parametrize("compiler, source", [("cc", "mod_hello.c"),
                                              ("c++ -std=c++20", "mod_hello.cpp")])
def test_a_module_built_elsewhere_is_served(installed, prepare, compiler, source):
    if source.endswith(".cpp") and not shutil.which("c++"):
        pytest.skip("there is no c++; on Debian, install g++")
    assert shutil.which("pkg-config"), "pkg-config is missing; on Debian, install pkgconf"
    server = prepare("LoadModule hello mod_hello.so\n"
                     "<Location /hello>\nSetHandler hello\n</Location>", probe=False)
    (server.folder / source).write_text(HELLO)
    flags = shlex.split(output("pkg-config", "--cflags", "eagerd", env={
        "PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": str(installed.lib / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(installed.root), "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1"}))
    assert flags == [f"-I{installed.include}"]  # else a copy in /usr/local could stand in
    output(*compiler.split(), "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", *flags, source,
           "-o", "mod_hello.so", cwd=server.folder)

    server.start(executable=installed.eagerd)
    assert Path(f"/proc/{server.pid}/exe").samefile(installed.eagerd)
    response = server.request("/hello")
    assert (response.status, response.text) == (200, "Hello, World!")


def test_the_sample_config_is_good_where_the_server_looks_for_it(installed):
    built_in = dict(re.findall(r"(.+?): +(.+)", output(installed.eagerd, "-V")))
    modules = installed.staged(built_in["Module folder"])
    result = run(installed.eagerd, "-t", "-f", installed.staged(built_in["Config file"]),
                 env={**os.environ, "EAGERD_MODULES": str(modules)})
    assert (result.returncode, result.stderr) == (0, "Syntax OK\n")


def test_the_module_folder_holds_only_modules(installed):
    names = {path.name for path in (installed.lib / "eagerd").iterdir()}
    assert names == {path.name for path in BUNDLED_MODULES.glob("mod_*.so")}
    assert "mod_example.so" in names


def test_uninstalling_removes_everything(tmp_path):
    installation = Installation(tmp_path)
    assert installation.eagerd in installation.files()
    installation.make("uninstall")
    assert installation.files() == set()


def test_an_edited_config_is_neither_replaced_nor_removed(tmp_path):
    installation = Installation(tmp_path)
    config = installation.etc / "eagerd" / "eagerd.conf"
    config.write_text("# mine\n")
    installation.make("install")
    installation.make("uninstall")
    assert config.read_text() == "# mine\n"


def copy_configure(folder):
    """configure refuses a source tree that holds a build."""
    shutil.copytree(SOURCE / "m4", folder / "m4")
    shutil.copy(SOURCE / "configure", folder)
    (folder / "server/cli").mkdir(parents=True)
    (folder / "server/cli/main.c").touch()


@pytest.mark.extra
def test_configure_refuses_musl_and_names_the_glibc_that_is_needed(tmp_path):
    assert shutil.which("musl-gcc"), "musl-gcc is missing; on Debian, install musl-tools"
    copy_configure(tmp_path)
    result = run("./configure", "CC=musl-gcc", cwd=tmp_path)
    assert result.returncode != 0 and "eagerd needs glibc 2.32 or later" in result.stderr


@pytest.mark.parametrize("header, package", [("uv.h", "libuv1-dev"),
                                             ("http_parser.h", "libhttp-parser-dev")])
def test_a_failing_configure_names_the_package(tmp_path, header, package):
    copy_configure(tmp_path)
    (tmp_path / header).write_text("#error as good as missing\n")
    result = run("./configure", "CPPFLAGS=-I.", cwd=tmp_path)
    assert result.returncode != 0
    assert f"{header} is missing; on Debian, install {package}" in result.stderr


@pytest.mark.extra
def test_without_sqlite_only_the_notes_example_is_left_out(tmp_path):
    built = shutil.ignore_patterns(".git", "build*", "config.status", "Makefile", "autom4te.cache")
    source = shutil.copytree(SOURCE, tmp_path / "source", ignore=lambda folder, names:
                             built(folder, names) if folder == str(SOURCE) else [])
    (tmp_path / "sqlite3.h").write_text("#error as good as missing\n")
    result = run(source / "configure", "CPPFLAGS=-I.", cwd=tmp_path, timeout=300)
    assert result.returncode == 0 and "mod_notes is left out" in result.stderr
    modules = output("make", "-s", "--eval=show:;@echo $(pkglib_LTLIBRARIES)", "show", cwd=tmp_path)
    assert "mod_upload" in modules and "mod_notes" not in modules
    output("make", "-s", "filled/eagerd.conf", cwd=tmp_path)
    config = (tmp_path / "filled/eagerd.conf").read_text()
    assert "SetHandler       upload" in config and "notes" not in config
