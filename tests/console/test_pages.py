import re

import httpx
import pytest

from tests.support.user import User


class Browser:
    def __init__(self, user):
        server = user.server
        self.http = httpx.Client(base_url=server.url, transport=server.transport(), follow_redirects=True)
        server.closing.callback(self.http.close)
        self.signed_in = self.submit("/sign-in", "/sign-in", token=user.token)

    def submit(self, page, action=None, **fields):
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', self.http.get(page).text))
        return self.http.post(action or page, data=hidden | fields)


@pytest.fixture
def user(alone):
    return alone.user()


def test_the_cookie_is_guarded_and_is_no_api_token(alone, user):
    browser = Browser(user)
    cookie = browser.signed_in.history[0].headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=Lax" in cookie, user.token in cookie) == (True, True, False)
    assert browser.signed_in.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert browser.signed_in.headers["Cache-Control"] == "no-store"
    secret = browser.http.cookies["memstore"]
    User(alone, secret).get("/whoami", status=401)
    assert browser.http.get("/api/v1/cloud/whoami").status_code == 401
    browser.submit("/", "/sign-out")
    assert browser.http.get("/", headers={"Cookie": f"memstore={secret}"}, follow_redirects=False).status_code == 303
    user.get("/whoami")


def test_only_a_users_token_signs_in(alone, user):
    assert Browser(User(alone, "wrong")).signed_in.status_code == 401
    assert Browser(user.as_session(user.session())).signed_in.status_code == 403


def test_every_form_needs_its_proof(alone, user, store):
    browser = Browser(user)
    rules = [
        r for r in alone._server.app.url_map.iter_rules() if r.endpoint.startswith("console.") and "POST" in r.methods
    ]
    assert len(rules) > 10
    for rule in rules:
        url = re.sub("<.*?>", store.id, rule.rule)
        assert browser.http.post(url, data={"name": "x", "token": user.token, "csrf": "é"}).status_code == 403
    browser.http.headers["Sec-Fetch-Site"] = "same-site"
    assert browser.submit("/", "/stores", name="x").status_code == 403
    assert len(user.every("/memory_stores")) == 1


def test_pages_show_nothing_of_another_user_and_offer_a_reader_no_change(alone, user, store):
    url = f"/stores/{store.id}/memories/{store.create('a.md', 'private')['id']}"
    assert Browser(alone.user()).http.get(url).status_code == 404
    reader = Browser(alone.user(user.name, read_only=True))
    page = reader.http.get(url).text
    assert ("private" in page, "/edit" in page, "/redact" in page) == (True, False, False)
    assert reader.submit(f"{url}/edit", path="a.md", content="x").status_code == 403


def test_a_store_and_a_memory_are_made_deleted_and_brought_back(user):
    browser = Browser(user)
    url = browser.submit("/", "/stores", name="notes").url.path
    refused = browser.submit(f"{url}/new", path="../a.md", content="typed text")
    assert (refused.status_code, "typed text</textarea>" in refused.text) == (400, True)
    memory_url = browser.submit(f"{url}/new", path="a.md", content="one\r\ntwo").url.path
    editing = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', browser.http.get(f"{memory_url}/edit").text))
    deleted = browser.submit(f"{memory_url}/delete")
    late = browser.http.post(f"{memory_url}/edit", data=editing | {"path": "a.md", "content": "late text"})
    assert ("was deleted while" in late.text, "late text</textarea>" in late.text) == (True, True)
    assert "one\ntwo</pre>" in browser.submit(re.search(r'href="([^"]*/restore)"', deleted.text)[1]).text


def test_a_dream_can_be_watched_and_canceled(user, store):
    browser = Browser(user)
    watching = browser.submit(f"/stores/{store.id}/dream")
    assert 'http-equiv="refresh"' in watching.text
    assert browser.submit(f"/stores/{store.id}/dream").status_code == 409
    assert "was canceled" in browser.submit(watching.url.path, f"{watching.url.path}/cancel").text
