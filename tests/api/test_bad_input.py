import base64
import json

import pytest

REFUSED_PATHS = [
    *("", "/a", "a/", "a//b", ".", "a/./b", "../a", "a/..", "a\\b", "a\nb", "a\x7f", "a\u200b", "a\u202e", "a\u2028"),
    *("x" * 256, "あ" * 86, "/".join(["x" * 200] * 6), "/".join("a" * 21), "x" * 100_000, "a\0", "\ud800"),
    *(".git", "a/.GIT/b", ".git ", ".git.", ".git::$INDEX_ALLOCATION", "git~1/x", ".g\u200cit", ".gitmodules"),
    *(".GitModules. ", "gitmod~4", "gi7eba~9", "~1000000", "a/.gitattributes", "GITATT~1", "gi7d29~1"),
]
BAD_BODIES = [
    *(("/memories", {"path": path, "content": ""}, "path") for path in REFUSED_PATHS),
    *(
        ("/memories", {"path": "a", "content": bad}, "content")
        for bad in (1, [], {}, True, None, "\0", "\udfff", "é" * 51_201)
    ),
    *(
        ("/memories", {"path": "a", "content": "", "metadata": bad}, "metadata")
        for bad in (
            [],
            "x",
            {"a": 1},
            {"a": None},
            {"": "x"},
            {"k" * 65: ""},
            {"a": "v" * 513},
            {"a": "\0"},
            {"\ud800": ""},
        )
    ),
    ("/memories", {"path": "a", "content": "", "content_sha": "0"}, "content_sha"),
    *(("", {"name": bad}, "name") for bad in ("", "x" * 256, "a\tb", 5)),
    ("", {"description": "x" * 1025}, "description"),
    ("/archive", {"force": True}, "force"),
    ("/batch", {"operations": []}, "operations"),
    ("/batch", {"operations": [{}] * 1001}, "operations"),
    ("/batch", {"operations": [None]}, "operations[0]"),
    ("/batch", {"operations": [{"type": "create", "path": "a"}]}, "operations[0].content"),
    ("/batch", {"operations": [{"type": "create", "path": "../a", "content": ""}]}, "operations[0].path"),
    ("/batch", {"operations": [{"type": "delete", "memory_id": "m", "path": "a"}]}, "operations[0].path"),
    ("/erase", {"text": " "}, "text"),
    ("/erase", {"text": "secret", "dry_run": "false"}, "dry_run"),
]


def cursor(*parts):
    return base64.urlsafe_b64encode(json.dumps(parts, separators=(",", ":")).encode()).decode().rstrip("=")


def test_a_bad_field_is_named_and_nothing_changes(user, store):
    before = user.get(store.url), store.refs()
    for route, body, param in BAD_BODIES:
        response = user.http.post(store.url + route, content=json.dumps(body))
        assert response.status_code == 400, body
        error = response.json()["error"]
        assert (error["type"], error["param"]) == ("invalid_request_error", param), body
        assert param.rpartition(".")[2] in error["message"]
    assert (user.get(store.url), store.refs()) == before


def test_names_that_only_look_like_gits_are_allowed(user):
    store = user.store(
        dict.fromkeys([".gitignore", ".gitkeep", ".github/a.md", "git~2", "a.git", "-rf", "a:b", "*"], "")
    )
    store.fsck()


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"null",
        b'"text"',
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"a":' * 100_000,
        b"9" * 5000,
        b" " * (4 << 20) + b"{}",
    ],
    ids=range(9),
)
def test_a_body_that_is_no_json_object_is_refused(user, store, body):
    response = user.http.post(f"{store.url}/memories", content=body)
    assert response.status_code == 400
    assert "body" in response.json()["error"]["message"]


def test_a_bad_query_is_named(user, store):
    for route, query, param in [
        *(("/memories", {"limit": bad}, "limit") for bad in ("0", "1001", "x", "1.5", "", "9" * 5000)),
        ("/memories", {"limit": 101, "view": "full"}, "limit"),
        ("/memories", {"view": "all"}, "view"),
        ("/memories", {"depth": 2}, "depth"),
        ("/memories", {"path_prefix": "\0"}, "path_prefix"),
        ("/memories", {"after_id": "mem_0"}, "after_id"),
        ("/memories", {"page": cursor("memories", "a", False), "before_id": "x"}, "before_id"),
        *(("/memories", {"page": bad}, "page") for bad in ("!", "é", "AAAA", cursor("versions", 1, False), cursor(1))),
        *(("/memories", {"page": cursor("memories", bad, False)}, "page") for bad in (1, None, [], "\ud800", "\0")),
        *(
            ("/memory_versions", {"page": cursor("versions", bad, False)}, "page")
            for bad in (2**70, -1, 1.5, True, "a")
        ),
        *(
            ("/memory_versions", {"created_at[gte]": bad}, "created_at[gte]")
            for bad in ("soon", "0001-01-01T00:00+09:00")
        ),
        ("/memory_versions", {"operation": "moved"}, "operation"),
        ("/search", {}, "q"),
    ]:
        assert user.get(store.url + route, status=400, **query)["error"]["param"] == param, query


def test_an_update_needs_content_or_a_path_and_a_real_hash(store):
    made = store.create("a")
    assert store.update(made, metadata={}, status=400)["error"]["param"] == "content"
    assert store.update(made, "x", content_sha256="abc", status=400)["error"]["param"] == "content_sha256"


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("PUT", "/memory_stores", 405),
        ("GET", "/memory_stores/%00", 404),
        ("GET", "/dreams/x", 404),
    ],
)
def test_every_error_has_the_envelope_and_the_request_id(user, method, path, status):
    response = user.http.request(method, path)
    assert response.status_code == status
    assert response.json().keys() == {"type", "request_id", "error"}
    assert response.json()["request_id"] == response.headers["x-request-id"]


@pytest.mark.parametrize("body", [b"", b"{}", b"\xef\xbb\xbf{}\r\n"])
def test_actions_take_an_empty_body_of_any_type(user, store, body):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert user.http.post(f"{store.url}/archive", content=body, headers=headers).json()["status"] == "archived"
