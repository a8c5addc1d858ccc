import socket

import httpx
import pytest

from keepline_service.memory.access import create_key, revoke_key
from keepline_service.web.pages import PAGES
from tests.web.keys import on_database
from tests.web.reading import Page

QUERY = {"id": "plans", "seq": 1, "fact": 1, "q": "", "user": "u1"}
TENANT_PAGES = ("/", "/promises", "/user", "/usage")


@pytest.fixture(scope="module")
def connection(keyed):
    with httpx.Client(base_url=keyed.http, trust_env=False) as connection:
        yield connection


@pytest.fixture
def browser(connection):
    connection.cookies.clear()
    return connection


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize("path", PAGES)
def test_every_page_needs_the_tenants_own_key(keyed, browser, path):
    assert browser.get(path, params=QUERY, headers=bearer(keyed.keys["acme"])).status_code == 200
    for headers in ({}, bearer("kl_00000000_wrong")):
        assert "NW-48213907" not in Page(browser.get(path, params=QUERY, headers=headers), 401).text
    status = 200 if path in TENANT_PAGES else 404
    other = Page(browser.get(path, params=QUERY, headers=bearer(keyed.keys["other"])), status)
    assert not other.links("/session?")


def test_the_request_that_was_sent_is_only_its_own_tenants(keyed, browser):
    query = QUERY | {"view": "json"}
    assert "NW-48213907" in browser.get("/context", params=query, headers=bearer(keyed.keys["acme"])).text
    with keyed.client(keyed.keys["other"]) as client:
        namesake = client.session("plans", user_id="u1")
        ((build,),) = keyed.sql("SELECT min(id) FROM keepline.builds")
        theirs = browser.get("/context", params=query | {"build": build}, headers=bearer(keyed.keys["other"]))
        namesake.delete()
    assert "No context was recorded" in Page(theirs, 404).text
    assert "NW-48213907" in browser.get("/context", params=query, headers=bearer(keyed.keys["acme"])).text


def test_signing_in_keeps_the_key_out_of_the_browser_and_lasts_until_it_is_revoked(keyed, browser):
    key = on_database(keyed.url, create_key, "acme", "")
    form = Page(browser.get("/transcript?id=plans"), 401)
    back = next(a["value"] for _, a in form.tags if a.get("name") == "back")
    response = browser.post("/sign-in", data={"key": f" {key} ", "back": back})
    assert (response.status_code, response.headers["Location"]) == (303, "/transcript?id=plans")
    assert key[12:] not in str(response.headers.raw)
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["Set-Cookie"].split("; "))
    assert "a secret" in Page(browser.get(back)).text

    on_database(keyed.url, revoke_key, key[3:11])
    assert "revoked" in Page(browser.get(back), 401).text


def test_signing_out_ends_the_ticket(keyed, browser):
    cookie = browser.post("/sign-in", data={"key": keyed.keys["acme"]}).headers["Set-Cookie"].partition(";")[0]
    assert browser.get("/", headers={"Cookie": cookie}).status_code == 200
    browser.post("/sign-out")
    assert browser.get("/", headers={"Cookie": cookie}).status_code == 401


def test_a_wrong_key_is_not_echoed_and_a_key_in_the_url_is_not_taken(keyed, browser):
    response = browser.post("/sign-in", data={"key": "kl_mistyped"})
    assert "unknown or revoked" in Page(response, 401).text
    assert "kl_mistyped" not in response.text
    assert browser.post("/sign-in", params={"key": keyed.keys["acme"]}).status_code == 401


@pytest.mark.parametrize("back", ["//elsewhere.invalid", "/\\elsewhere.invalid", "https://a.invalid", "/?a\r\nB: c"])
def test_signing_in_leads_only_to_the_inspector(keyed, browser, back):
    assert browser.post("/sign-in", data={"key": keyed.keys["acme"], "back": back}).headers["Location"] == "/"


@pytest.mark.parametrize("headers", [{"Origin": "http://elsewhere.invalid"}, {"Sec-Fetch-Site": "same-site"}])
def test_a_form_from_another_site_is_refused(keyed, browser, headers):
    response = browser.post("/sign-in", data={"key": keyed.keys["acme"]}, headers=headers)
    assert "another site" in Page(response, 403).text


@pytest.mark.parametrize("host", ["localhost:9", "127.0.0.1", "[::1]:8051", "keepline.example.com:443"])
def test_known_hosts_are_served(keyed, browser, host):
    assert browser.get("/", headers={"Host": host} | bearer(keyed.keys["acme"])).status_code == 200


@pytest.mark.parametrize("host", ["rebound.invalid", "localhost.rebound.invalid", "127.0.0.1.invalid", "a@localhost"])
def test_other_hosts_are_told_the_setting(http, host):
    assert "KEEPLINE_HTTP_HOSTS" in Page(http.get("/", headers={"Host": host}), 403).text


def test_metrics_need_no_key_and_no_known_host(browser):
    assert "keepline_" in browser.get("/metrics", headers={"Host": "pod.invalid"}).text


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_written(keyed, browser, method):
    response = browser.request(method, "/session?id=plans", headers=bearer(keyed.keys["acme"]))
    assert (response.status_code, response.headers["Allow"]) == (405, "GET, HEAD")


def test_malformed_requests_leave_no_key_or_text_in_the_log(keyed):
    key = keyed.keys["acme"].encode()
    head = b" HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    form = b"POST /sign-in" + head + b"Content-Type: application/x-www-form-urlencoded\r\n"
    for request in [
        b"GET /" + head + b"Authorization : Bearer " + key + b"\r\n\r\n",
        b"GET /" + head + b"Authorization: Bearer " + key + b"\xff\r\n\r\n",
        b"GET /" + head + b"Cookie: secret(" + key + b")=1; \xff=\r\n\r\n",
        b"GET /search?q=secret words" + head + b"\r\n",
        b"GET /?q=secret\xff" + head + b"Authorization: Bearer " + key + b"\r\n\r\n",
        b"GET /?q=secret\xff" + head + b"\r\n",
        b"GET /?q=" + b"secret" * 7000 + head + b"\r\n",
        form + b"Transfer-Encoding: chunked\r\n\r\nkey=" + key + b"\r\n\r\n",
        form + b"Content-Encoding: gzip\r\nContent-Length: 10\r\n\r\nkey=secret",
    ]:
        with socket.create_connection(("127.0.0.1", httpx.URL(keyed.http).port), 10) as connection:
            connection.sendall(request)
            assert connection.makefile("rb").readline().split()[1] in (b"400", b"401"), request[:80]
    assert "unreadable http request" in keyed.log
    assert not [word for word in (key.decode(), "secret", "Traceback", '"fault"') if word in keyed.log]
