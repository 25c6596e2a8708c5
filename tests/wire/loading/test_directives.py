"""Directives that a module declares: their values, their errors and their listing."""
import re

import pytest

from deploys import refused
from harness import EAGERD, at, compile_module, run

SHOP = """
struct shop {
    const char *title, *stock;
    int page_size, open, offset;
    long long cache, patience;
};
static const eg_directive directives[] = {
    {"Title", EG_TEXT, EG_FIELD(struct shop, title), .fallback = "A shop", .help = "Its name"},
    {"Stock", EG_PATH, EG_FIELD(struct shop, stock), .flags = EG_REQUIRED | EG_LOCATION_ONLY},
    {"PageSize", EG_NUMBER, EG_FIELD(struct shop, page_size), .fallback = "20", .min = 1,
     .max = 500, .help = "Items on a page"},
    {"Open", EG_FLAG, EG_FIELD(struct shop, open), .fallback = "On"},
    {"Offset", EG_NUMBER, EG_FIELD(struct shop, offset), .min = -12, .max = 14},
    {"Cache", EG_SIZE, EG_FIELD(struct shop, cache), .flags = EG_SERVER_ONLY},
    {"Patience", EG_DURATION, EG_FIELD(struct shop, patience), .fallback = "2s"},
    {0},
};
static int show(eg_request *req) {
    const struct shop *shop = eg_state(req);
    return eg_textf(req, 200, "%s|%s|%d|%d|%d|%lld|%lld", shop->title, shop->stock, shop->page_size,
                    shop->open, shop->offset, shop->cache, shop->patience);
}
static int init(eg_mount *mount) {
    return eg_mount_set_state(mount, 0) == EG_ESTATE ? eg_route(mount, "GET /", show) : -1;
}
EG_MODULE(shop, .init = init, .directives = directives, .state_size = sizeof(struct shop));
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    module = compile_module(tmp_path_factory.mktemp("shop") / "mod_shop.so", SHOP)
    return f'LoadModule shop "{module}"\n'


def shop_at(path, *lines):
    return "\n".join([f"<Location {path}>", "SetHandler shop", *lines, "</Location>\n"])


def errors(server):
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1, result
    return result.stderr


def test_each_mount_gets_the_nearest_value_of_each_type(serve, load):
    server = serve(shop_at("/a/b", "stock /srv/b", "PAGESIZE 7", "Open off", "Offset -3")
                   + '<Location /a>\nTitle "Inner shop"\nPageSize 9\n</Location>\n'
                   + shop_at("/ab", "Stock x", "Stock data/ab", "Patience 1m")
                   + "Cache 5G\nPageSize 30\n" + load, probe=False)
    assert server.request("/a/b").text == f"Inner shop|/srv/b|7|0|-3|{5 << 30}|2000"
    assert server.request("/ab").text == f"A shop|{server.folder}/data/ab|30|1|0|{5 << 30}|60000"


@pytest.mark.parametrize("line, cause", [
    ("PageSize 0", "PageSize must be from 1 to 500, not 0"),
    ("PageSize many", "PageSize needs a whole number"),
    ("Offset -13", "Offset must be from -12 to 14"),
    ("Patience 99999999999999999999h", "Patience must be from 0"),
    ("Open yes", "Open takes On|Off"),
    ("Title a b", "a value with spaces needs quotes"),
    ("Title", "Title lacks an argument; write: Title TEXT"),
    ("Cache 1M", "Cache is not allowed inside <Location>; it belongs at the top level"),
    ("PageSiz 5", 'unknown directive "PageSiz"; did you mean "PageSize"?'),
    ("Excutor x", 'did you mean "Executor"?'),
])
def test_a_bad_line_is_named_by_the_check(prepare, load, line, cause):
    [error] = errors(prepare(load + shop_at("/a", "Stock x", line), probe=False)).splitlines()
    assert "eagerd.conf:7: " in error and cause in error


def test_one_check_reports_what_is_missing_misplaced_and_without_effect(prepare, load):
    report = errors(prepare(load + shop_at("/a") + "<Location /a/below>\nTitle x\n</Location>\n"
                            + "Timeout soon\n" + "<Location /b>\nStock y\n</Location>\n"))
    assert 'module "shop" at /a needs a line: Stock PATH' in report
    assert "Timeout needs a duration" in report
    assert re.findall(r"(\w+) has no effect here; it belongs beside .* of shop", report) == [
        "Title", "Stock"]


def test_a_reload_applies_a_value_or_refuses_it(serve, load):
    server = serve(load + shop_at("/a", "Stock x"))
    server.configure(load + shop_at("/a", "Stock x", "PageSize 501"))
    assert "PageSize must be from 1 to 500" in refused(server, "reload")
    server.configure(load + shop_at("/a", "Stock x", "PageSize 500"))
    server.ask("reload")
    assert "|500|" in server.request("/a").text


def test_they_are_listed_with_the_config_that_loads_them(prepare, load):
    listing = run(EAGERD, "-L", "-f", prepare(load).config).stdout
    assert ("PageSize NUMBER\n\tItems on a page\n\tAllowed at the top level, and inside "
            "<VirtualHost> or <Location>"
            "\n\tDefault: 20\n\tRange: 1 to 500\n\tModule: shop\n") in listing
    assert "MaxThreads NUMBER" in listing


@pytest.mark.parametrize("right, wrong, cause", [
    ('"Title"', '"Timeout"', "the server has one of that name"),
    ('"Title"', '"open"', "it is declared twice"),
    ('"Title"', '"Shop title"', "a name is letters and digits"),
    ("int page_size,", "short page_size; int", "its field must be an int or a long long"),
    ('"Open", EG_FLAG', '"Open", EG_TEXT', "its field must be a const char *"),
    ('"Cache", EG_SIZE', '"Cache", EG_TEXT', "its field must be a const char *"),
    ('"Title", EG_TEXT', '"Title", EG_NUMBER', "its field must be an int or a long long"),
    ("{0}", "{(const char *)8}", 'after "Patience": a row needs an EG_FIELD'),
    (", .state_size = sizeof(struct shop)", "", "EG_MODULE needs .state_size"),
    ('.fallback = "20"', '.fallback = "0"', "its default is not a value that it allows"),
])
def test_a_bad_table_is_refused(prepare, right, wrong, cause):
    server = prepare("LoadModule shop mod_shop.so\n" + shop_at("/a"))
    compile_module(server.folder / "mod_shop.so", SHOP.replace(right, wrong))
    assert cause in errors(server)


VAULT = """
#include <eagerd_hooks.h>
struct vault {
    const char *key;
    int number;
};
static int show(eg_request *req) {
    return eg_text(req, 200, ((struct vault *)eg_state(req))->key);
}
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", show);
}
static const char *apply(eg_scope *scope, void *state, const char *const *words) {
    return NULL;
}
static void collect(const eg_sample *sample, const eg_options *options) {}
static const eg_directive directives[] = {
    {"Key", EG_TEXT, EG_FIELD(struct vault, key), .flags = EG_SECRET KEY},
    {"Number", EG_NUMBER, EG_FIELD(struct vault, number), .flags = 0 NUMBER}, {0}};
static const eg_rule rules[] = {{"Rule", "WORD", apply, .flags = 0 RULE}, {0}};
static const eg_option options[] = {{"option", 0 OPTION}, {0}};
static const eg_collector collectors[] = {{"vault", options, .collect = collect}, {0}};
EG_MODULE(vault, .init = init, .directives = directives, .state_size = sizeof(struct vault),
          .interceptor = &(eg_interceptor){rules}, .collectors = collectors);
"""


def vault(prepare, config, **additions):
    server = prepare("LoadModule vault mod_vault.so\n" + config)
    compile_module(server.folder / "mod_vault.so", VAULT, *(
        f"-D{name}={additions.get(name, '')}" for name in ("KEY", "NUMBER", "RULE", "OPTION")))
    return server


def test_a_secret_comes_from_the_environment_or_a_file(prepare):
    server = vault(prepare, at("/e", "SetHandler vault", "Key env:VAULT_KEY")
                   + at("/f", "SetHandler vault", "Key file:key"))
    (server.folder / "key").write_bytes(b"from a file\r\n")
    server.start(env={"VAULT_KEY": "from the environment"})
    assert [server.request(path).text for path in ("/e", "/f")] == [
        "from the environment", "from a file"]


@pytest.mark.parametrize("value, cause", [
    ("hunter2", "write: Key env:VARIABLE"), ("env:hunter2", "no such variable"),
    ("file:hunter2", "No such file")])
def test_a_secret_that_is_written_out_or_absent_is_refused_unrepeated(prepare, value, cause):
    said = "".join(errors(vault(prepare, at("/v", "SetHandler vault", f"Key {value}"))))
    assert cause in said and "hunter2" not in said


@pytest.mark.parametrize("row, addition", [
    ("KEY", ', .fallback = "x"'), ("NUMBER", "| EG_SECRET"), ("NUMBER", "| EG_ADDS_UP"),
    ("NUMBER", "| 1024"), ("RULE", "| EG_SECRET"), ("RULE", "| EG_REQUIRED"),
    ("OPTION", "| EG_SERVER_ONLY")])
def test_a_flag_that_a_table_cannot_honour_fails_the_load(prepare, row, addition):
    assert re.search("flags can be|EG_SECRET is for",
                     "".join(errors(vault(prepare, "", **{row: addition}))))
