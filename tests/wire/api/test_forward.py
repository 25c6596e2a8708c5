"""eg_forward, and the index files that use it."""
import pytest

from both_halves import descriptors
from harness import EVERY_PROTOCOL, at, bundled, pool
from intercepting import DETOUR, FILES, logged, values

pytestmark = EVERY_PROTOCOL

HEADERS = bundled("headers")


def test_the_request_starts_again_at_the_new_path(serve):
    server = serve(DETOUR + 'CustomLog access.log "%U%q %r %s %{route}x"\n')
    response = server.request("/d/go?to=/d/show/a%20b&x=1", "POST", b"kept")
    assert response.text == (
        "POST /d/show/a b name=a b x=1 from=/d/go user=- peer=127.0.0.1 body=kept")
    assert values(response, "Trail") == ["/d/go"]
    assert logged(server, 1)[0].startswith("/d/go?to=/d/show/a%20b&x=1 POST /d/go?to=")
    assert logged(server, 1)[0].endswith(" 200 /d/show/{name}")
    assert " x=2 " in server.request("/d/go?to=/d/show/a&x=1&query=x%3D2").text
    assert logged(server, 2)[1].startswith("/d/go?to=/d/show/a&x=1&query=x%3D2 GET ")
    assert server.request("/d/go?to=/d/streamed/a", "POST", b"kept").text.endswith("body=kept")
    assert server.request("/d/go?to=/d/later").text == "later at /d/later"


@pytest.mark.parametrize("line, status", [
    ("Require all denied", 403), ("Require not-secret", 403), ("Redirect /new", 302),
    ("LimitRequestBody 3", 413), ("SetHandler None", 404), ("Filter token\nToken t", 401)])
def test_the_rules_of_the_new_path_apply(serve, line, status):
    server = serve(DETOUR + bundled("token") + at("/d/show/secret", line))
    response = server.request("/d/go?to=/d/show/secret", "POST", b"four")
    assert response.status == status and values(response, "Trail") == ["/d/go"]
    assert server.request("/d/go?to=/d/show/other", "POST", b"four").status == 200


def test_providers_and_filters_judge_the_new_path_too(serve):
    server = serve(DETOUR + HEADERS + at("/d", "Filter detour", "Require not-secret")
                   + at("/d/go", "Header set Place go")
                   + at("/d/show", "Filter detour", "Header set Place show"))
    response = server.request("/d/go?to=/d/show/a")
    assert values(response, "Entered") == ["/d/go", "/d/show/a", "/d/show/a"]
    assert values(response, "Saw") == ["200"] * 3
    assert (values(response, "Asked"), values(response, "Place")) == (["/d/show/a"], ["show"])
    response = server.request("/d/go?to=/d/show/secret")
    assert (response.status, values(response, "Saw")) == (403, ["403"])


def test_the_client_is_found_anew(serve):
    proxy = "RemoteIPHeader X-Real-IP\nRemoteIPInternalProxy 127.0.0.1"
    server = serve(DETOUR + bundled("remoteip") + at("/d/show/a", proxy)
                   + at("/e", "SetHandler detour", "Filter detour", proxy))
    for target, peer in ("/d/go?to=/d/show/a", "192.0.2.9"), ("/e/go?to=/d/show/b", "127.0.0.1"):
        response = server.request(target, headers={"X-Real-IP": "192.0.2.9"})
        assert f"peer={peer} " in response.text
    assert values(response, "Peer") == ["192.0.2.9"]  # the string from before the forward


@pytest.mark.parametrize("target, cause", [
    ("go?to=/d/go", "forwarded 10 times"), ("go", "a path from /"), ("go?to=d", "a path from /"),
    ("go?to=/d/../d/show/a", "a path from /"), ("go?to=/d//show/a", "a path from /"),
    ("go?to=/d/show/a&answer", "set already"), ("streamed-go?to=/d/show/a", "streamed route")])
def test_a_forward_that_cannot_be_made_is_a_logged_500(serve, target, cause):
    server = serve(DETOUR)
    assert server.request(f"/d/{target}").status == 500
    server.expect_log(f"the handler returned .*{cause}")


def test_the_run_timeout_covers_the_forward(serve):
    server = serve(DETOUR + pool(RunTimeout="50ms"))
    assert [server.request(target).status
            for target in ("/d/linger", "/d/go?to=/d/linger")] == [504, 504]


def test_an_index_file_meets_the_rules_of_its_own_url(prepare):
    server = prepare(FILES + HEADERS + DETOUR + bundled("token") + at("/f", "Filter detour")
                     + "DirectoryIndex .first index.html\n"
                     + at("/f/denied/index.html", "Require all denied")
                     + at("/f/filtered/index.html", "Filter token", "Token t")
                     + at("/f/marked/index.html", "Header set Cache-Control no-store")
                     + "Redirect /f/moved/index.html /new\n")
    for name in "denied", "filtered", "marked", "moved", "dot":
        (server.folder / name).mkdir()
        (server.folder / name / (".first" if name == "dot" else "index.html")).write_text(name)
    get = server.start().connect().request
    before = len(descriptors(server))
    assert [get(f"/f/{name}/").status
            for name in ("denied", "filtered", "moved")] == [403, 401, 302]
    assert get("/f/filtered/", headers={"Authorization": "Bearer t"}).text == "filtered"
    response = get("/f/marked/")
    assert (response.text, response.headers["cache-control"]) == ("marked", "no-store")
    assert values(response, "Entered") == ["/f/marked/index.html"]  # once, and with the file's path
    assert (get("/f/dot/").text, get("/f/dot/.first").status) == ("dot", 404)
    assert len(descriptors(server)) <= before + 1  # the connection's
