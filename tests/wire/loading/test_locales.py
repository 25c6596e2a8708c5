"""A module may set the process's locale. No protocol text may change with it."""
import re
import shutil

import pytest

from harness import (BUNDLED_MODULES, EAGERD, EVERY_PROTOCOL, ONCE, at, bundled, compile_module,
                     run)
from intercepting import FILES

pytestmark = EVERY_PROTOCOL

# In this locale, the small letter of I is not i, and a fraction has a comma.
TURKISH = r"""
#include <ctype.h>
#include <locale.h>
static int start(eg_module *module) {
    return !setlocale(LC_ALL, "tr_TR.UTF-8") || tolower('I') == 'i';
}
static int show(eg_request *req) {
    const char *text = "-", *tenant = eg_header(req, "X-Tenant-ID");
    int error = *eg_media_type(req) ? eg_form(req, "text", &text) : 0;
    eg_set_header(req, "X-ID", "first");
    eg_set_header(req, "x-id", "second");
    return error ? error : eg_textf(req, 200, "%s %s %.1f", tenant ? tenant : "-", text, 0.5);
}
static int init(eg_mount *mount) {
    return eg_route(mount, "/", show);
}
EG_MODULE(turkish, .start = start, .init = init);
"""


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turkish")
    if shutil.which("localedef"):
        run("localedef", "-i", "tr_TR", "-f", "UTF-8", folder / "tr_TR.UTF-8")
    if not (folder / "tr_TR.UTF-8/LC_CTYPE").exists():
        pytest.skip("localedef cannot make a locale; on Debian, install locales")
    compile_module(folder / "mod_turkish.so", TURKISH, "-fno-builtin")
    return folder


def test_names_match_in_any_letter_case(prepare, turkish):
    server = prepare(f'LoadModule turkish "{turkish}/mod_turkish.so"\n' + FILES
                     + bundled("deflate", "token") + at("/t", "SetHandler turkish")
                     + at("/f", "SetOutputFilter DEFLATE", "Filter token", "Token t"))
    (server.folder / "A.GIF").write_text("x" * 2000)
    (server.folder / "a.txt").write_text("x" * 2000)
    server.start(env={"LOCPATH": str(turkish)})
    response = server.request("/t", headers={"x-tenant-id": "7", "X-REQUEST-ID": "mine"})
    assert (response.text, response.headers["x-request-id"]) == ("7 - 0,5", "mine")
    assert [value for name, value in response.lines if name.lower() == "x-id"] == ["second"]
    form = b'--b\r\nCONTENT-DISPOSITION: FORM-DATA; NAME="text"\r\n\r\nhi\r\n--b--\r\n'
    assert server.request("/t", "POST", form, {
        "Content-Type": "MULTIPART/FORM-DATA; BOUNDARY=b"}).text == "- hi 0,5"

    token = {"AUTHORIZATION": "Bearer t"}
    response = server.request("/f/A.GIF", headers=token)
    assert response.headers["content-type"] == "image/gif"
    assert re.fullmatch(r"app;dur=\d+\.\d", response.headers["server-timing"])
    assert server.request("/f/A.GIF", headers={
        **token, "IF-MODIFIED-SINCE": response.headers["last-modified"]}).status == 304
    assert server.request("/f/a.txt", headers={**token, "ACCEPT-ENCODING": "GZIP"}).headers[
        "content-encoding"] == "gzip"


# Notifiers and config centres run in a process of their own, where no other module is loaded.
ALONE = {"notify", "etcd", "consul", "nacos", "apollo", "zookeeper"}
FOLLOWS_THE_LOCALE = (r"strn?casecmp|strcasestr|__ctype_\w+_loc|to(lower|upper)|is(al\w+|space|"
                      r"x?digit|print|cntrl)|strto[df]|strcoll|strptime")


@ONCE
def test_no_code_in_a_generation_calls_a_function_that_follows_the_locale():
    modules = [path for path in BUNDLED_MODULES.glob("mod_*.so") if path.stem[4:] not in ALONE]
    for file in EAGERD, *modules:
        imported = re.findall(r"U (\w+)", run("nm", "--dynamic", "--undefined-only", file).stdout)
        assert imported
        assert [name for name in imported if re.fullmatch(FOLLOWS_THE_LOCALE, name)] == [], file
