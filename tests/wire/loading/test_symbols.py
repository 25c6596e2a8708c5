"""Whose definition a module gets, when the server or another module has one of the same name."""
import shlex
import shutil
from pathlib import Path

import pytest

from harness import CC, EAGERD, SANITIZED, SOURCE, at, run
from installation import output

# Of libc (where `step` is only kept for old programs, and a sanitizer replaces `index`), libuv,
# zlib, OpenSSL and Jansson.
FUNCTIONS = ["login", "index", "step", "uv_version", "crc32", "SHA1", "json_object"]
DEFINITIONS = "".join(f"int {name}(void) {{ return 1; }}\n" for name in FUNCTIONS) + """
int timezone[2] = {0, 1}, optind = 7;
__thread int deflate = 1;
"""
USES = "".join(f"int {name}(void);\n" for name in FUNCTIONS) + f"""
extern int timezone[2], optind;
extern __thread int deflate;
int (*const fixed[])(void) = {{{", ".join(FUNCTIONS)}}};
int (*changeable)(void) = login, *second = &timezone[1];
static int early;
__attribute__((constructor)) static void construct(void) {{ early = login() + optind++; }}
int answer(void) {{
    volatile int last = {len(FUNCTIONS) - 1};
    return {" + ".join(name + "()" for name in FUNCTIONS)} == last + 1 && fixed[last]() == 1 &&
           changeable() == 1 && *second == 1 && deflate == 1 && early == 8 && optind == 8;
}}
"""
NEEDS_CXX = pytest.mark.skipif(not shutil.which("c++"), reason="there is no c++; install g++")


def build(path, *inputs, language="c"):
    """An input with a line break is source text, and any other is a flag or a file."""
    words = []
    for number, word in enumerate(inputs):
        if "\n" in str(word):
            source = path.with_name(f"{path.stem}{number}.{language}")
            source.write_text(word)
            word = source
        words.append(word)
    output(*(CC if language == "c" else ["c++", "-std=c++20"]), "-w", "-fno-builtin", "-shared",
           "-fPIC", f"-I{SOURCE}/include", *words, "-o", path)
    return path


def module(server, name, *inputs, **options):
    """Builds the module that replies with the result of its answer()."""
    build(server.folder / f"mod_{name}.so", f"""#include <eagerd.h>
        int answer(void);
        static int get(eg_request *req) {{ return eg_textf(req, 200, "%d", answer()); }}
        static int init(eg_mount *mount) {{ return eg_route(mount, "GET /", get); }}
        EG_MODULE({name}, .init = init);""", *inputs, **options)


def mounted(*names):
    return "".join(f"LoadModule {name} mod_{name}.so\n" + at(f"/{name}", f"SetHandler {name}")
                   for name in names)


def answers(server, *names):
    return [server.request(f"/{name}").text for name in names]


@pytest.mark.parametrize("flags", ["", "-O2 -fno-plt", "-Wl,-z,now,-z,relro", "-Wl,-z,norelro",
                                   "-Wl,--hash-style=sysv", "-Wl,--default-symver"])
def test_a_modules_own_functions_and_data_win(prepare, flags):
    server = prepare(mounted("a"))
    module(server, "a", USES, DEFINITIONS, *flags.split())
    assert answers(server.start(), "a") == ["1"]


def test_those_of_a_static_archive_win_also_under_x(prepare):
    server = prepare(mounted("a"))
    output("ar", "rc", server.folder / "libown.a", build(server.folder / "o.o", DEFINITIONS, "-c"))
    module(server, "a", USES, server.folder / "libown.a")
    assert answers(server.start("-X"), "a") == ["1"]


@pytest.mark.parametrize("user", ["module", "library", "other library"])
def test_those_of_a_shared_library_win(prepare, user):
    server = prepare(mounted("a"))
    library = build(server.folder / "libown.so", DEFINITIONS, *[USES] * (user == "library"))
    if user == "other library":
        library = build(server.folder / "libuser.so", USES, library)
    module(server, "a", *[USES] * (user == "module"), library)
    assert answers(server.start(), "a") == ["1"]


def test_they_win_in_the_test_kit_each_time_that_it_is_opened(prepare, installed):
    server = prepare(mounted("a"), probe=False)
    module(server, "a", USES, DEFINITIONS)
    (server.folder / "test.c").write_text("""#include <eagerd_test.h>
        #include <stdio.h>
        int main(void) {
            for (int i = 0; i < 2; i++) {
                eg_test *test = eg_test_open("Include eagerd.conf");
                puts(eg_test_body(eg_test_send(test, "GET", "/a", 0, 0, 0), 0));
                eg_test_close(test);
            }
        }""")
    output(*CC, "test.c", *installed.kit_flags(), "-o", "test", cwd=server.folder)
    assert output("./test", cwd=server.folder) == "1\n1\n"


def test_a_library_still_gets_the_functions_that_it_was_linked_with(prepare):
    server = prepare(mounted("a"))
    library = build(server.folder / "libuser.so", """#include <strings.h>
        #include <zlib.h>
        int uses_both(void) { return *index("ab", 'b') == 'b' && crc32(0, "a", 1) == 0xe8b7be43; }
        """, "-lz")
    module(server, "a", "int index = 1, crc32 = 1, uses_both(void);\n"
           "int answer(void) { return index + crc32 + uses_both(); }", library)
    assert answers(server.start(), "a") == ["3"]


def test_the_process_keeps_one_allocator_and_one_environment(prepare):
    server = prepare(mounted("a"))
    allocator = build(server.folder / "liballocator.so", "void *malloc() { return 0; }\n"
                      "void free() { __builtin_trap(); }\nchar *strdup() { return \"own\"; }")
    module(server, "a", """#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        char **environ;
        int answer(void) {
            void *memory = malloc(1);
            free(strdup("from the C library"));
            free(memory);
            return memory && environ && strchr(environ[0], '=') && fileno(stdout) == 1;
        }""", "-fno-builtin", "-Wl,--no-as-needed", allocator)
    assert answers(server.start(), "a") == ["1"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
def test_a_preloaded_library_replaces_a_librarys_function_but_not_the_modules(prepare):
    server = prepare(mounted("a"))
    preloaded = build(server.folder / "libpre.so",
                      "int tens(void) { return 90; }\nint ones(void) { return 9; }")
    module(server, "a", "int tens(void), ones(void);\nint answer(void) { return tens() + ones(); }",
           "int ones(void) { return 1; }\n",
           build(server.folder / "libown.so", "int tens(void) { return 10; }\n"))
    assert answers(server.start(env={"LD_PRELOAD": str(preloaded)}), "a") == ["91"]


def test_a_binding_that_cannot_be_corrected_is_refused_with_the_remedy(prepare):
    server = prepare(mounted("a"))
    module(server, "a", "__thread int daylight;\nint answer(void) { return daylight; }",
           "-ftls-model=initial-exec")
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and "daylight" in result.stderr and "rename" in result.stderr


@pytest.mark.parametrize("linked", ["shared", "static"])
def test_each_modules_plugin_finds_that_modules_library(prepare, linked):
    server = prepare(mounted("a", "b"))
    for name, digit in ("a", 1), ("b", 2):
        plugin = build(server.folder / f"plugin_{name}.so", "extern __thread int number;\n"
                       "int host(void);\nint plug(void) { return 10 * host() + number; }")
        library = build(server.folder / f"libhost_{name}.so", f"""#include <dlfcn.h>
            __thread int number = {digit};
            int host(void) {{ return {digit}; }}
            int load(void) {{
                void *plugin = dlopen("{plugin}", RTLD_NOW);
                return plugin ? ((int (*)(void))dlsym(plugin, "plug"))() : 0;
            }}""", *["-c"] * (linked == "static"))
        module(server, name, "int load(void), host(void);\nstatic int early;\n"
               f"__attribute__((constructor)) static void f(void) {{ early = {name == 'a':d} "
               "? load() : 22; }\n"
               "int answer(void) { return early == load() ? 100 * host() + load() : 0; }", library)
    assert answers(server.start(), "a", "b") == ["111", "222"]


def test_a_module_cannot_use_the_library_of_another(prepare):
    server = prepare(mounted("a", "b"))
    module(server, "a", build(server.folder / "liba.so", """#include <dlfcn.h>
        int answer(void) { return 1; }
        int optional(void) { return !dlopen("a plugin, for which it is shared", RTLD_NOW); }"""))
    module(server, "b")
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and "mod_b.so: undefined symbol: answer" in result.stderr
    module(server, "b", "__attribute__((weak)) int optional(void);\n"
           "int answer(void) { return optional != 0; }")
    assert answers(server.start(), "a", "b") == ["1", "0"]


@NEEDS_CXX
def test_two_cxx_modules_have_their_own_inline_variables(prepare):
    server = prepare(mounted("a", "b"))
    for name in "ab":
        module(server, name, """#include <sstream>
            inline int calls;
            inline int &count() { static int value = calls; return value; }
            int answer() {
                std::stringstream text;
                text << ++count() << ++calls;
                return std::stoi(text.str());
            }""", language="cpp")
    assert answers(server.start(), "a", "a", "b") == ["11", "22", "11"]


@pytest.mark.extra
def test_embedded_python_imports_extension_modules(prepare):
    config = Path("/usr/bin/python3-config")
    assert config.exists(), f"{config} is missing; on Debian, install python3-dev"
    server = prepare(mounted("a"))
    module(server, "a", """#include <Python.h>
        int answer(void) {
            Py_InitializeEx(0);
            return PyRun_SimpleString("import ctypes, sqlite3, ssl\\n"
                                      "assert ctypes.pythonapi.Py_IsInitialized()\\n"
                                      "sqlite3.connect(':memory:').execute('select 1')");
        }""", *shlex.split(output(config, "--includes", "--ldflags", "--embed")))
    assert answers(server.start(env={"PYTHONHOME": "/usr"}), "a") == ["0"], server.log()
