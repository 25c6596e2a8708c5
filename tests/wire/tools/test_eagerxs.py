"""eagerxs as installed: building, installing, activating, queries and the scaffold."""
import os
import shutil
import stat

import pytest

from harness import CC, run
from installation import ODD, module_saying, output

MOUNT = 'LoadModule x "{}"\n<Location />\nSetHandler x\n</Location>'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ODD).mkdir()
    (tmp_path / ODD / "mod_x.c").write_text(module_saying('"plain"'))
    return tmp_path / ODD


@pytest.fixture
def xs(installed, folder):
    """Runs eagerxs in the folder. Returns all that it printed, once its status is as expected."""
    def call(*arguments, status=0):
        result = run(installed.bin / "eagerxs", *arguments, cwd=folder,
                     env=installed.environment())
        assert result.returncode == status, result
        assert "Sanitizer" not in result.stderr and not list(folder.rglob(".eagerxs-*"))
        return result.stdout + result.stderr
    return call


@pytest.fixture
def reply(serve):
    """What a built module answers."""
    return lambda module: serve(MOUNT.format(module), probe=False).request("/").text


@pytest.fixture(scope="module")
def built(installed, tmp_path_factory):
    source = tmp_path_factory.mktemp("built") / "mod_x.c"
    source.write_text(module_saying('"built"'))
    output(installed.bin / "eagerxs", "-c", source, env=installed.environment())
    return source.with_suffix(".so")


# ---- Building ----

def test_the_output_is_named_after_the_first_file(xs, folder, reply):
    assert xs("-c", folder / "mod_x.c") == ""
    assert {path.name for path in folder.iterdir()} == {"mod_x.c", "mod_x.so"}
    assert reply(folder / "mod_x.so") == "plain"
    assert "eagerd" not in output("readelf", "--dynamic", folder / "mod_x.so")


def test_includes_macros_compiler_flags_and_several_files(xs, folder, reply):
    (folder / "my headers").mkdir()
    (folder / "my headers/a.h").write_text('#define A "a"\n')
    (folder / "my headers/mod_x.c").write_text('const char *text(void) { return A B C D E F; }\n')
    (folder / "-main.c").write_text("const char *text(void);\n" + module_saying("text()"))
    shown = xs("--verbose", "-c", "-o", "out put.so", "-I", "my headers", "-Wc,-include a.h",
               '-DB="$(b) ;"', '-Wc,-DC="c" -DD="d",-DE="e,f"', '-Wc,-Wp,-DF="g"', "-pthread",
               "my headers/mod_x.c", "--", "-main.c")
    assert "-include a.h" in shown
    assert reply(folder / "out put.so") == "a$(b) ;cde,fg"


def test_a_library_in_a_folder_of_its_own_is_found_by_the_server(xs, folder, reply):
    (folder / "my, libs").mkdir()
    (folder / "word.c").write_text('const char *word(void) { return "linked"; }\n')
    output(*CC, "-shared", "-fPIC", "word.c", "-o", "my, libs/libword.so", cwd=folder)
    (folder / "mod_x.c").write_text("const char *word(void);\n" + module_saying("word()"))
    xs("-c", "-L", "my, libs", "-lword", "mod_x.c")
    assert reply(folder / "mod_x.so") == "linked"


@pytest.mark.parametrize("flag", ["-Wl,-soname,my name", "-Wl,-Wl,-soname,my name"])
def test_linker_flags(xs, folder, flag):
    xs("-c", "mod_x.c", flag)
    assert "[my name]" in output("readelf", "--dynamic", folder / "mod_x.so")


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no c++; on Debian, install g++")
def test_cxx_and_object_files(xs, folder, reply):
    (folder / "word.c").write_text('const char *word(void) { return "object"; }\n')
    output(*CC, "-c", "-fPIC", "word.c", cwd=folder)
    (folder / "mod_y.cpp").write_text('#include <new>\nextern "C" const char *word();\n'
                                      "char *volatile kept;\n"
                                      + module_saying("(delete (kept = new char), word())"))
    xs("-c", "mod_y.cpp", "word.o", "-S", f"CXX=c++ {' '.join(CC[1:])}")
    assert reply(folder / "mod_y.so") == "object"


# The server has Jansson loaded, so that one would work by luck until the server changed.
@pytest.mark.parametrize("symbol, library", [("sqlite3_libversion", "-lsqlite3"),
                                             ("jansson_version_str", "-ljansson"),
                                             ("eg_no_such_function", "")])
def test_a_missing_library_fails_the_build_and_names_the_symbol(xs, folder, symbol, library):
    (folder / "mod_x.c").write_text(f"const char *{symbol}(void);\n" + module_saying(f"{symbol}()"))
    assert symbol in xs("-c", "mod_x.c", status=1)
    assert not (folder / "mod_x.so").exists()
    xs("-c", "mod_x.c", library or "-Wl,-z,undefs")


@pytest.mark.parametrize("source, arguments, message", [
    ("int broken(", [], "mod_x.c:1"),
    ("int absent(void);\nint f(void) { return absent(); }", [], "absent"),
    ("", ["-lno-such-library"], "no-such-library"),
    ("", ["gone.c"], "gone.c"),
    ("", ["-S", "CC=no-such-compiler"], "cannot run no-such-compiler"),
    ("", ["-S", "LIBDIR=elsewhere"], "once `make install` has run"),
    ("", ["-o", "./mod_x.c"], "is an input too"),
    ("", ["-o", "."], "not a regular file"),
    ("", ["-o", "gone/mod_x.so"], "cannot write in gone"),
])
def test_a_failed_build_changes_nothing(xs, folder, source, arguments, message):
    (folder / "mod_x.c").write_text(source)
    (folder / "mod_x.so").write_text("earlier")
    assert message in xs("-c", "mod_x.c", *arguments, status=1)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "mod_x.c": source, "mod_x.so": "earlier"}


@pytest.mark.parametrize("env", [{}, {"PATH": "/nowhere"}])
def test_it_needs_nothing_from_the_environment(installed, folder, env):
    output(installed.bin / "eagerxs", "-c", "mod_x.c", cwd=folder, env=env)
    assert "eg_module_descriptor" in output("nm", "--dynamic", folder / "mod_x.so")


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage:"), (["mod_x.c"], "choose one"), (["-g", "-q"], "choose one"),
    (["-c"], "no file"), (["-ca", "mod_x.c"], "-a needs -i"), (["-g"], "-n NAME"),
    (["-i", "-o", "a", "b"], "-o needs -c"), (["-i", "-nx", "a", "b"], "one file at a time"),
    (["-c", "-Wall", "mod_x.c"], "write -Wc,-Wall"), (["-c", '-Wc,"open', "mod_x.c"], "closing"),
    (["-c", "-SCC=", "mod_x.c"], "must not be empty"), (["-q", "-SCC"], "NAME=value"),
    (["--watch", "mod_x.c"], "by -f"), (["-z"], "invalid option"),
    *((["-g", "-n", name], "a module's name") for name in ("", "../x", "a-b", "1a", "a" * 65)),
])
def test_wrong_usage(xs, folder, arguments, message):
    assert message in xs(*arguments, status=2)
    assert [path.name for path in folder.iterdir()] == ["mod_x.c"]


# ---- Queries ----

def test_queries(xs, installed):
    assert xs("-q", "LIBEXECDIR") == f"{installed.lib}/eagerd\n"
    assert xs("-q", "includedir", "SBINDIR") == f"{installed.include};;{installed.bin}\n"
    assert f"\nSYSCONFDIR={installed.etc}/eagerd\n" in xs("-q")
    assert xs("-S", "CC=mine", "-q", "CC") == "mine\n"
    assert xs("-q", "CC", "LIBEXEDIR", status=1) == (
        'eagerxs: unknown variable "LIBEXEDIR"; did you mean "LIBEXECDIR"?\n')


# ---- Installing ----

@pytest.fixture
def moved(installed, tmp_path):
    """A copy of the installation that a test may change: its programs' folder, and its config."""
    copy = shutil.copytree(installed.root, tmp_path / f"copy of {ODD}", symlinks=True)
    return (copy / installed.bin.relative_to(installed.root),
            copy / installed.etc.relative_to(installed.root) / "eagerd/eagerd.conf")


def test_building_installing_and_activating_at_once(installed, moved, folder):
    programs, config = moved
    modules = output(programs / "eagerxs", "-q", "LIBEXECDIR").strip()
    assert modules.startswith(str(folder.parent))
    for said in ("now loads x", "loads x already"):
        assert said in output(programs / "eagerxs", "-cia", "mod_x.c", cwd=folder,
                              env=installed.environment())
    assert stat.S_IMODE(os.stat(f"{modules}/mod_x.so").st_mode) == 0o755
    assert f"x_module (shared) {modules}/mod_x.so" in output(
        programs / "eagerd", "-M", "-f", config, env={**os.environ, "EAGERD_MODULES": modules})


def test_installing_alone_takes_libtools_name_too(xs, folder, built):
    xs("-i", "-S", "LIBEXECDIR=new/place", built.with_suffix(".la"))
    assert (folder / "new/place/mod_x.so").read_bytes() == built.read_bytes()


@pytest.mark.parametrize("target, message", [("mod_x.c/modules", "cannot create"),
                                             ("modules", "mod_x.so: Is a directory")])
def test_a_failed_install_leaves_no_draft(xs, folder, built, target, message):
    (folder / "modules/mod_x.so").mkdir(parents=True)
    assert message in xs("-S", f"LIBEXECDIR={target}", "-i", built, status=1)
    assert [path.name for path in (folder / "modules").iterdir()] == ["mod_x.so"]


def test_only_a_module_is_installed(xs, folder):
    (folder / "plain.c").write_text("int number;\n")
    assert "needs EG_MODULE" in xs("-ci", "-SLIBEXECDIR=place", "plain.c", status=1)
    assert "not an ELF" in xs("-i", "-SLIBEXECDIR=place", "mod_x.c", status=1)
    assert not (folder / "place").exists()


@pytest.mark.parametrize("before, after", [
    ("", "@\n"),
    ("<IfModule x>\n</IfModule>", "@\n<IfModule x>\n</IfModule>"),
    ("\ufeff# mine\r\n", "\ufeff@\r\n# mine\r\n"),
    ("loadmodule a \\\n a.so", "loadmodule a \\\n a.so\n@\n"),
    ("LoadModule a a.so\n<IfDefine B>\nLoadModule b b.so\n</IfDefine>\n#LoadModule x x.so\n",
     "LoadModule a a.so\n@\n<IfDefine B>\nLoadModule b b.so\n</IfDefine>\n#LoadModule x x.so\n"),
    ("# a\r\n\r\n  LOADMODULE X_module \\\r\n old.so\r\nUser ${UNSET}\r\n",
     "# a\r\n\r\n  @\r\nUser ${UNSET}\r\n"),
], ids=["empty", "no-modules", "bom-crlf", "no-last-newline", "sections", "replaced"])
def test_activating_changes_one_line(xs, folder, built, before, after):
    (folder / "real.conf").write_bytes(before.encode())
    (folder / "real.conf").chmod(0o640)
    (folder / "link.conf").symlink_to("real.conf")
    for _ in range(2):
        xs("-ia", "-f", "link.conf", '-SLIBEXECDIR=a"b\\c', built)
        assert (folder / "real.conf").read_bytes().decode() == after.replace(
            "@", f'LoadModule x "{folder}/a\\"b\\\\c/mod_x.so"')
    assert (folder / "link.conf").is_symlink()
    assert stat.S_IMODE((folder / "real.conf").stat().st_mode) == 0o640


def test_activating_under_a_given_name(xs, folder, built):
    shutil.copy(built, folder / "x-1.2.so")
    (folder / "a.conf").touch()
    arguments = "-ia", "-f", "a.conf", "-SLIBEXECDIR=place", "x-1.2.so"
    assert "give it with -n" in xs(*arguments, status=1)
    xs(*arguments, "-n", "x")
    assert (folder / "a.conf").read_text() == f'LoadModule x "{folder}/place/x-1.2.so"\n'


def test_what_cannot_be_activated(xs, folder, built):
    (folder / "a.conf").write_text("Include b.conf\n")
    (folder / "b.conf").write_text("LoadModule x old.so\n")
    arguments = "-ia", "-SLIBEXECDIR=place", built
    assert "b.conf:1 loads x from another file" in xs(*arguments, "-f", "a.conf", status=1)
    assert "cannot read" in xs(*arguments, "-f", "gone.conf", status=1)
    assert "cannot name" in xs(*arguments, "-f", "b.conf", "-SLIBEXECDIR=${a}", status=1)
    assert (folder / "a.conf").read_text() == "Include b.conf\n"
    assert (folder / "b.conf").read_text() == "LoadModule x old.so\n"


# ---- The scaffold; test_tutorial.py serves one ----

@pytest.mark.parametrize("name", ["init", "linux"])
def test_a_new_module_passes_its_test_until_it_is_broken(moved, folder, name):
    bare = {"PATH": os.defpath, "CC": " ".join(CC)}
    output(moved[0] / "eagerxs", "-g", "-n", name, cwd=folder, env=bare)
    project = folder / name
    assert {path.name for path in project.iterdir()} == {
        f"mod_{name}.c", f"test_{name}.c", f"{name}.conf", "Makefile"}
    result = run("make", "-s", "test", "install", "FLAGS=-Wc,-Wextra", cwd=project, env=bare)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("passed\ninstalled ")

    source = project / f"mod_{name}.c"
    source.write_text(source.read_text().replace("200", "202"))
    result = run("make", "-s", "test", cwd=project, env=bare)
    assert result.returncode != 0 and "got 202: Hello" in result.stdout


def test_the_scaffold_never_overwrites(xs, folder):
    (folder / "x").mkdir()
    (folder / "x/mod_x.c").write_text("mine")
    assert "x exists already" in xs("-g", "-n", "x", status=1)
    assert {path.name: path.read_text() for path in (folder / "x").iterdir()} == {"mod_x.c": "mine"}
