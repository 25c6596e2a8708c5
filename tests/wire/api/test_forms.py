"""Forms, uploads, cookies, redirects and HTML escaping."""
import gzip
import os
import random
import re
from urllib.parse import quote

import pytest

import real_clients
from harness import EVERY_PROTOCOL, ONCE, SOURCE, compile_module, curl

pytestmark = EVERY_PROTOCOL

FORMS = r"""
#include <stdlib.h>
#include <string.h>

static const char *query(eg_request *req, const char *name, const char *fallback) {
    return eg_query(req, name) ? eg_query(req, name) : fallback;
}
/* Each field and file of one name, in brackets. */
static int list(eg_request *req) {
    const char *name = query(req, "name", "a"), *all = "", *text;
    const eg_upload *file;
    int error;
    for (size_t i = 0; !(error = eg_form_at(req, name, i, &text)) && text; i++)
        all = eg_format(req, "%s[%s]", all, text);
    for (size_t i = 0; !error && !(error = eg_form_file_at(req, name, i, &file)) && file; i++)
        all = eg_format(req, "%s[%s|%s|%zu]", all, file->client_name, file->media_type, file->size);
    return error ? error : eg_text(req, 200, all);
}
static int needs(eg_request *req) {
    const char *required = NULL, *optional = "default";
    eg_form(req, "optional", &optional);
    eg_error(req, 409, "replaces the first call's refusal");
    int error = eg_form(req, "required", &required);
    return error ? error : eg_textf(req, 200, "%s %s", required, optional);
}
static int content(eg_request *req) {
    const eg_upload *file;
    int error = eg_form_file(req, "a", &file);
    return error ? error : eg_send(req, 200, NULL, file->data, file->size);
}
static int cookie(eg_request *req) {
    const char *value = eg_cookie(req, query(req, "name", "a"));
    return eg_text(req, value ? 200 : 404, value ? value : "");
}
static int set(eg_request *req) {
    int error = eg_set_cookie(req, query(req, "name", "a"), eg_query(req, "value"),
                              atoi(query(req, "age", "0")), atoi(query(req, "flags", "0")));
    return error ? eg_textf(req, 409, "%d", error) : eg_redirect(req, 303, "cookie");
}
static int go(eg_request *req) {
    int error = eg_redirect(req, atoi(query(req, "status", "303")), eg_query(req, "to"));
    return error ? eg_textf(req, 409, "%d", error) : 0;
}
static int escape(eg_request *req) {
    return eg_text(req, 200, eg_escape_html(req, eg_query(req, "text")));
}
static int page(eg_request *req) {
    const char *html = "<meta charset=utf-8><form method=post action=list><input name=a>"
                       "<textarea name=a></textarea><button id=plain></button></form>"
                       "<form method=post action=list enctype=multipart/form-data>"
                       "<input name=a type=file><input name=a type=file multiple>"
                       "<button id=files></button></form>";
    return eg_send(req, 200, "text/html", html, strlen(html));
}
static int init(eg_mount *mount) {
    eg_route(mount, "/list", list);
    eg_route(mount, "/needs", needs);
    eg_route(mount, "/content", content);
    eg_route(mount, "/cookie", cookie);
    eg_route(mount, "/set", set);
    eg_route(mount, "/go", go);
    eg_route(mount, "/page", page);
    return eg_route(mount, "/escape", escape);
}
EG_MODULE(forms, .init = init);
"""
URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=B"
EINVAL, ELIMIT = "-1001", "-1004"
TEXT = "a+b c&d=e%41;\"中文\"\\"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_module(tmp_path_factory.mktemp("forms") / "mod_forms.so", FORMS)


def mounted(serve, name, module):
    server = serve(f'LoadModule {name} "{module}"\n<Location />\nSetHandler {name}\n</Location>',
                   probe=False)
    return server


@pytest.fixture
def forms(serve, module):
    return mounted(serve, "forms", module)


def post(server, body, kind=MULTIPART, target="/list"):
    return server.request(target, "POST", body, {"Content-Type": kind} if kind else {})


def part(parameters=b'name="a"', content=b"1", more=b""):
    return b"--B\r\nContent-Disposition: form-data; %s\r\n%s\r\n%s\r\n" % (
        parameters, more, content)


def typed(content_type):
    return b"Content-Type: %s\r\n" % content_type


END = b"--B--\r\n"
BOM = b"\xef\xbb\xbf"
BINARY = typed(b"application/octet-stream")


@pytest.mark.parametrize("option", ["--data-urlencode", "--form-string"])
def test_fields_from_curl(forms, option):
    fields = [word for field in (f"a={TEXT}", "A=other", "a=", "a=x\ny")
              for word in (option, field)]
    assert curl(forms.url + "/list", *fields)[2] == f"[{TEXT}][][x\ny]"
    assert curl(forms.url + "/needs", option, "required=r")[2] == "r default"
    assert curl(forms.url + "/needs", option, "required=", option, "optional=o")[2] == " o"
    assert curl(forms.url + "/needs?required=q", option, "optional=o")[2] == (
        "400 Bad Request: required is missing\n")


def test_files_from_curl(forms, tmp_path):
    (tmp_path / "报告 100%.txt").write_text("12345")
    (tmp_path / "empty").touch()
    assert curl(forms.url + "/list", "-F", f"a=@{tmp_path}/报告 100%.txt", "-F", "a=text", "-F",
                f'a=@{tmp_path}/empty;type=Image/PNG;filename="say \\"a;b\\""')[2] == (
        '[text][报告 100%.txt|text/plain|5][say "a;b"|image/png|0]')


@pytest.mark.parametrize("options", [(), ("-H", "Transfer-Encoding: chunked")])
def test_a_large_file_arrives_intact(forms, tmp_path, options):
    sent, received = tmp_path / "sent", tmp_path / "received"
    sent.write_bytes(b"\r\n--\0" + os.urandom(3 << 20) + b"\r\n")
    assert curl(forms.url + "/content", "-F", f"a=@{sent}", "-o", received, *options)[0] == 200
    assert received.read_bytes() == sent.read_bytes()


def test_what_other_clients_send(forms):
    for kind, body, wanted in [
        (None, b"", ""),
        (URLENCODED, b"", ""),
        (URLENCODED.upper() + ";charset=UTF-8", b"&a&&%61=50%&a=%zz=", "[][50%][%zz=]"),
        (MULTIPART, END, ""),
        (MULTIPART, part() + b"--B--", "[1]"),
        (MULTIPART, b"preamble\r\n" + part() + b"--B-- \r\nepilogue\r\n" + part(), "[1]"),
        ('Multipart/Form-Data;charset=utf-8; BOUNDARY="B";', part(b"NAME=a") + END, "[1]"),
        (MULTIPART, b"--B \r\ncontent-disposition:Form-Data;name=a\r\n\r\n" + END, "[]"),
        (MULTIPART, part(content=b"\r\n--Bx\r\n--B--x\n--B") + END, "[\r\n--Bx\r\n--B--x\n--B]"),
        (MULTIPART, part(more=b"Content-Transfer-Encoding: binary\r\nX-A: b\r\n") + END, "[1]"),
        (MULTIPART, part(b'name="a"; filename=""', b"") + END, ""),
        (MULTIPART, part(rb'filename="say \"x\".txt"; name=a') + END, '[say "x".txt||1]'),
    ]:
        assert post(forms, body, kind).text == wanted, body


def test_names_as_libraries_encode_them(forms):
    """The bytes of .NET and Go are those that their source writes."""
    for parameters, name, wanted in [
        # urllib3 before 1.25
        (b"name=\"a\"; filename*=utf-8''men%C3%BC.pdf", "a", "menü.pdf"),
        (b"name*=utf-8''%C3%BC; filename=\"x\"", "ü", "x"),
        # .NET's MultipartFormDataContent, and its ContentDisposition.FileName alone
        (b"name=a; filename=\"=?utf-8?B?bWVuw7wucGRm?=\"; filename*=utf-8''men%C3%BC.pdf", "a",
         "menü.pdf"),
        (b'name="=?utf-8?B?w7w=?="; filename="=?utf-8?B?w7wudA==?="', "ü", "ü.t"),
        # Go's mime/multipart
        (rb'name="a"; filename="\"x\"; y.txt"', "a", '"x"; y.txt'),
        (rb'name="a"; filename="x\";y=\"z\""', "a", 'x";y="z"'),
        # A browser's backslash is no escape
        (rb'name="a\"; filename="x"', "a\\", "x"),
        (b"name=a; filename*=\"ISO-8859-1'de'men%FC+1.pdf\"; filename=menu.pdf", "a", "menü+1.pdf"),
        (b"name=a; filename*=UTF-8''..%2F..%2F.x%0A%2522", "a", "_x_%22"),
        (b'name=a; filename="=?what?.txt"', "a", "=?what?.txt"),
    ]:
        response = post(forms, part(parameters) + END, target="/list?name=" + quote(name))
        assert response.text == f"[{wanted}||1]", parameters


def test_a_binary_part_without_a_file_name_is_a_file(forms):
    others = part(b"name=required", b"r") + END
    for content, more in [(b"\0\xff", BINARY), (b"a" * (2 << 20), BINARY), (b"abc", BINARY),
                          (b"PNG", typed(b"image/png")), (b"\0\xff", b"")]:
        body = part(content=content, more=more) + others
        assert post(forms, body, target="/content").body == content
        assert post(forms, body, target="/needs").text == "r default"
    for content, more, wanted in [
        (b"\0", BINARY, "[_|application/octet-stream|1]"),
        (b"abc", BINARY, "[abc][_|application/octet-stream|3]"),
        (b"{}", typed(b"application/json"), "[{}]"),
        (b"\0", b"", "400 Bad Request: a has a NUL byte, so it is no text\n"),
    ]:
        assert post(forms, part(content=content, more=more) + END).text == wanted
    assert post(forms, part(b"name=required; filename=required") + END, target="/needs").text == (
        "400 Bad Request: required was sent as a file, and must be a text field\n")


def test_text_in_a_declared_charset_becomes_utf_8(forms):
    for charset, text in [("ISO-8859-1", "menü"), ('"windows-1252"', "5 €"), ("Shift_JIS", "日本"),
                          ("GBK", "中文"), ("utf-16", "ü😀"), ("UTF-16BE", "ü"), ("UTF-8", "ü")]:
        more = typed(b"text/plain; charset=" + charset.encode())
        content = text.encode(charset.strip('"'))
        assert post(forms, part(content=content, more=more) + END).text == f"[{text}]"
        file = part(b"name=a; filename=x", content, more) + END
        assert post(forms, file, target="/content").body == content
    assert post(forms, b"%FC=men%FC+1", URLENCODED + "; charset=ISO-8859-1",
                "/list?name=%C3%BC").text == "[menü 1]"
    assert post(forms, b"a=%FC", URLENCODED).body == b"[\xfc]"


def test_ascii_passes_under_any_name_of_a_charset(forms):
    for charset in "ascii", "ISO8859-1", "utf_8", "x-sjis", "binary", "latin99":
        assert post(forms, b"a=b", f"{URLENCODED}; charset={charset}").text == "[b]"


def test_a_byte_order_mark_is_dropped_from_text_and_kept_in_a_file(forms):
    assert post(forms, BOM + b"a=1", URLENCODED).text == "[1]"
    assert post(forms, BOM + part() + part(content=BOM + b"2") + END).text == "[1][2]"
    assert post(forms, part(b"name=a; filename=x", BOM) + END, target="/content").body == BOM


def test_a_compressed_form_gets_a_415_that_names_the_coding(forms):
    for kind, body in [(URLENCODED, b"a=1"), (MULTIPART, part() + END)]:
        for coding in ("gzip", "br", "identity, gzip"):
            response = forms.request("/list", "POST", gzip.compress(body),
                                     {"Content-Type": kind, "Content-Encoding": coding})
            assert (response.status, response.headers["accept-encoding"]) == (415, "identity")
            assert f"Content-Encoding: {coding};" in response.text
        for none in ("identity", "UTF-8", ""):
            assert forms.request("/list", "POST", body,
                                 {"Content-Type": kind, "Content-Encoding": none}).text == "[1]"


def test_a_query_keeps_what_is_no_escape(forms):
    for sent, wanted in [("50%", "50%"), ("50%+off", "50% off"), ("%zz%4%41", "%zz%4A"),
                         ("%%300", "%00"), ("%u00fc", "%u00fc"), ("|^`{}[]\\", "|^`{}[]\\")]:
        assert forms.request(f"/escape?%&text={sent}&b=%").text == wanted
    assert curl(forms.url + "/escape?text=50%")[::2] == (200, "50%")


@pytest.mark.extra
@ONCE
def test_forms_from_python_requests(forms):
    import requests
    with requests.Session() as session:
        session.trust_env = False
        url = forms.url + "/list"
        assert session.post(url, data={"a": [TEXT, ""]}).text == f"[{TEXT}][]"
        assert session.post(url, data={"a": TEXT}, files=[
            ("a", ('menü "1"; 100%.pdf', b"123", "application/pdf")),
            ("a", (None, b"\0\1", "application/octet-stream"))]).text == (
            f'[{TEXT}][menü "1"; 100%.pdf|application/pdf|3][_|application/octet-stream|2]')


@pytest.mark.extra
@ONCE
def test_forms_from_node(forms):
    assert real_clients.node("""
        const [url, text] = process.argv.slice(1), form = new FormData();
        form.append("a", text);
        form.append("a", new Blob(["123"], {type: "application/pdf"}), 'menü "1"; 100%.pdf');
        form.append("a", new Blob([new Uint8Array(2)]), "");
        for (const body of [form, new URLSearchParams({a: text})])
            console.log(await (await fetch(url + "?sale=50%", {method: "POST", body})).text());
        """, forms.url + "/list", TEXT) == [
        f'[{TEXT}][menü "1"; 100%.pdf|application/pdf|3][_|application/octet-stream|2]',
        f"[{TEXT}]"]


def test_a_file_name_is_only_a_name(forms):
    for sent, wanted in [(b"../../x.txt", "x.txt"), (rb"C:\Users\me\x.txt", "x.txt"), (b"..", "_."),
                         (b".profile", "_profile"), (b"-rf", "_rf"), (b"a%0D%0A\tb", "a___b"),
                         (b"folder/", "_"), (b"folder\\", "_"), (b"a%2Fb", "a%2Fb"), (b"", "_")]:
        assert post(forms, part(b'name=a; filename="%s"' % sent) + END).text == f"[{wanted}||1]"


def test_a_malformed_form_names_its_cause(forms):
    for kind, body, status, cause in [
        (None, b"a=1", 415, "must have Content-Type"),
        ("application/json", b"{}", 415, "must have Content-Type"),
        (URLENCODED, b"a=%00", 400, "NUL"),
        (URLENCODED, b"a=\0", 400, "NUL"),
        ("multipart/form-data", part() + END, 400, "needs one boundary"),
        (MULTIPART + "; boundary=C", part() + END, 400, "needs one boundary"),
        (MULTIPART + "B" * 70, part() + END, 400, "1 to 70 characters"),
        (MULTIPART, b"", 400, "no line with its boundary"),
        (MULTIPART, (part() + END).replace(b"\r", b""), 400, "its boundary and a CRLF"),
        (MULTIPART, part().replace(b"B\r", b"B") + END, 400, "a bare LF"),
        (MULTIPART, part() + part().replace(b"B\r", b"B") + END, 400, "a bare LF"),
        (MULTIPART, part()[:-2] + b"\n" + part() + END, 400, "a bare LF"),
        (MULTIPART, part(), 400, "ends before its last boundary"),
        (MULTIPART, part(b"filename=x") + END, 400, "has no name"),
        (MULTIPART, b"--B\r\n\r\n1\r\n" + END, 400, "has no name"),
        (MULTIPART, part(b'name="a') + END, 400, "malformed Content-Disposition"),
        (MULTIPART, part(b"name=a; name=b") + END, 400, "malformed Content-Disposition"),
        (MULTIPART, part(more=b" folded\r\n") + END, 400, "malformed header"),
        (MULTIPART, b"--B\r\nX-A: b\r\n" + END, 400, "headers do not end"),
        (MULTIPART, part(more=b"Content-Transfer-Encoding: base64\r\n") + END, 400, "as they are"),
        (MULTIPART, part(b"name=a; filename*=x.pdf") + END, 400, "charset'language'text"),
        (MULTIPART, part(b"name=a; filename*=utf-8''a%00b") + END, 400, "NUL"),
        (MULTIPART, part(b"name=a; filename*0=a; filename*1=b") + END, 400, "in pieces"),
        (MULTIPART, part(b'name="=?utf-8?B?*?="') + END, 400, "base64"),
        (MULTIPART, part(b'name="=?utf-8?B?AA==?="') + END, 400, "NUL"),
        (MULTIPART, part(b"name=a; filename*=utf-7''%FC") + END, 415, 'charset "utf-7"'),
        (MULTIPART, part(content=b"\xfc", more=typed(b"text/plain; charset=gbk//IGNORE")) + END,
         415, "charset"),
        (MULTIPART, part(content=b"\x81", more=typed(b"text/plain; charset=GBK")) + END, 400,
         "is not valid GBK"),
        (URLENCODED + "; charset=utf-16", b"ab=1", 415, 'charset "utf-16"'),
    ]:
        for target in ("/list", "/needs", "/content"):
            response = post(forms, body, kind, target)
            assert response.status == status and cause in response.text, (body, response)


def test_each_limit_is_met_exactly(forms):
    head = len(b'Content-Disposition: form-data; name="a"')
    for kind, body, most, cause in [
        (URLENCODED, lambda n: b"b=1&" * n, 1000, "1000 fields"),
        (MULTIPART, lambda n: part(b"name=b; filename=x") * n + END, 1000, "1000 fields"),
        (URLENCODED, lambda n: b"a" * n, 1 << 20, "1 MiB of text"),
        (MULTIPART, lambda n: part(content=b"a" * (n - head)) + END, 1 << 20, "1 MiB of text"),
        (MULTIPART, lambda n: part(more=b"X:%s\r\n" % (b"a" * (n - head - 8))) + END, 8192,
         "8 KiB of headers"),
    ]:
        assert post(forms, body(most), kind).status == 200
        response = post(forms, body(most + 1), kind)
        assert response.status == 413 and cause in response.text, response


def test_a_damaged_form_is_read_or_refused(forms):
    whole = part() + part(rb'name="a"; filename="x\"y"', more=b"Content-Type: a/b\r\n") + END
    dice, client, statuses = random.Random(1), forms.connect(), set()
    for at in range(len(whole)):
        for body in (whole[:at], whole[:at] + whole[at + 1:],
                     whole[:at] + bytes([dice.choice(b'\r\n\0";=\\- ')]) + whole[at:]):
            statuses.add(client.request("/list", "POST", body, {"Content-Type": MULTIPART}).status)
    assert statuses == {200, 400}


def test_a_cookie_returns_through_curl_until_it_is_deleted(forms, tmp_path):
    jar = ("-L", "-b", tmp_path / "jar", "-c", tmp_path / "jar")
    assert curl(f"{forms.url}/set?flags=1&age=60&value={quote(TEXT)}", *jar)[2] == TEXT
    assert curl(f"{forms.url}/cookie", *jar)[2] == TEXT
    assert curl(f"{forms.url}/set?flags=1", *jar)[0] == 404


def test_the_attributes_of_a_cookie(forms):
    for query, wanted in [
        ("value=1", "a=1; Path=/; Secure; HttpOnly; SameSite=Lax"),
        ("value=&age=60&flags=7", "a=; Max-Age=60; Path=/; SameSite=Strict"),
        ("age=60&flags=2", "a=; Max-Age=0; Path=/; Secure; SameSite=Lax"),
        ("value=1;+Domain=x%0D%0A&flags=3", "a=1%3B%20Domain=x%0D%0A; Path=/; SameSite=Lax"),
    ]:
        assert forms.request("/set?" + query).headers["set-cookie"] == wanted
    assert forms.request("/set?value=" + "x" * 4095).status == 303
    assert forms.request("/set?value=" + "x" * 4096).text == ELIMIT
    for query in ("name=", "name=a%3Db", "age=-1", "flags=8", "name=__Host-a&flags=1"):
        assert forms.request("/set?value=1&" + query).text == EINVAL


def test_other_cookies_never_get_in_the_way(forms):
    for header, wanted in [('A=0; aa=0; a; ="; {"x": 1};a = "1" ; a=2', "1"), ("a=", ""),
                           ("a=%00; a=1+%2B=%", "1++=%"), ("b=0\r\nCookie: a=1", "1")]:
        response = forms.request("/cookie", headers={"Cookie": header})
        assert (response.status, response.text) == (200, wanted)
    assert forms.request("/cookie", headers={"Cookie": "b=a=1"}).status == 404


def test_a_cookie_that_a_script_has_named_can_be_read(forms):
    header = {"Cookie": "cart[0]=1; user:id=2; größe=3; b=4=5"}
    assert [forms.request("/cookie?name=" + quote(name), headers=header).text
            for name in ("cart[0]", "user:id", "größe", "b=4", "")] == ["1", "2", "3", "", ""]


def test_redirects(forms):
    for status in (301, 302, 303, 307, 308):
        response = forms.request(f"/go?status={status}&to=/a")
        assert (response.status, response.headers["location"], response.body) == (status, "/a", b"")
    for to, wanted in [("/中 a%20?b=c&d#e", "/%E4%B8%AD%20a%20?b=c&d#e"), ("/\\a", "/%5Ca"),
                       ("/\r\nA: b", "/%0D%0AA:%20b")]:
        assert forms.request("/go?to=" + quote(to)).headers["location"] == wanted
    for query in ("status=200&to=/a", "status=304&to=/a", "to=", ""):
        response = forms.request("/go?" + query)
        assert response.text == EINVAL and "location" not in response.headers


def test_html_escaping(forms):
    assert forms.request("/escape?text=" + quote("<a b=\"c\" d='中'>&amp;")).text == (
        "&lt;a b=&quot;c&quot; d=&#39;中&#39;&gt;&amp;amp;")
    assert forms.request("/escape").text == ""


def test_the_example_in_the_manual(serve, tmp_path):
    page = (SOURCE / "docs/writing-modules/forms.md").read_text()
    source = re.search(r"```c\n(.*?)```", page, re.S)[1]
    url = mounted(serve, "greet", compile_module(tmp_path / "mod_greet.so", source)).url
    assert "Hello, stranger" in curl(url)[2]
    assert "Hello, &lt;Ada&gt;" in curl(url, "-L", "-b", "", "-d", "name=<Ada>")[2]


@pytest.mark.extra
def test_forms_and_cookies_in_chromium(forms, browser, tmp_path):
    browser.visit(forms.url + "/page")
    browser.type("input", TEXT)
    browser.type("textarea", "x\ny")
    browser.follow("#plain")
    assert browser.text("body") == f"[{TEXT}][x\ny]"

    files = [tmp_path / "一.txt", tmp_path / "二;.png"]
    for file in files:
        file.write_text("123")
    browser.visit(forms.url + "/page")
    browser.choose("[multiple]", *files)
    browser.follow("#files")
    assert browser.text("body") == "[一.txt|text/plain|3][二;.png|image/png|3]"

    browser.visit(f"{forms.url}/set?value={quote(TEXT)}")
    assert (browser.text("body"), browser.evaluate("document.cookie")) == (TEXT, "")

    browser.visit(forms.url + "/escape?text=50% |^`{}[]\\ü")
    assert browser.text("body") == "50% |^`{}[]\\ü"
