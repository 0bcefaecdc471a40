import pytest

NOTES = {
    "ja.md": "本番環境の承認フローは田中さんが担当",
    "cat.md": "うちの猫はミケ",
    "zh.md": "数据库每天凌晨备份",
    "ko.md": "배포는 금요일에 하지 않습니다",
    "hi.md": "मुझे किताबें पसंद हैं",
    "deploy.md": "We deployed the billing service on Fridays. ＡＰＩ keys rotate. ｻｰﾊﾞｰ",
    "people/ana.md": "Ana is allergic to peanuts, and works at the café.",
    "filler.md": "What is it that they do and where is the thing?",
}


@pytest.fixture(scope="module")
def notes(server):
    return server.user().store(NOTES)


@pytest.mark.parametrize(
    ("query", "path"),
    [
        *((query, "ja.md") for query in ("承認", "フロー", "田中", "担", "承認フローの担当は誰ですか？")),
        *((query, "cat.md") for query in ("猫", "猫の名前は")),
        *((query, "zh.md") for query in ("备份", "库")),
        *((query, "ko.md") for query in ("배포", "금요일")),
        ("किताबें", "hi.md"),
        *(
            (query, "deploy.md")
            for query in ("deploying", "api", "ＢＩＬＬＩＮＧ", "サーバー", "When do we deploy the zebra?")
        ),
        *((query, "people/ana.md") for query in ("What is Ana's diet?", "cafe", "peanut", "people")),
        ("what where", "filler.md"),
    ],
)
def test_a_query_finds_its_note_alone(notes, query, path):
    assert notes.search(query) == [path]


@pytest.mark.parametrize(
    "query", ['"peanuts', "peanuts AND", "NOT peanuts", "text:peanuts*", "NEAR(peanuts", "^peanuts -x ';--"]
)
def test_a_query_is_never_syntax(notes, query):
    assert notes.search(query) == ["people/ana.md"]


def test_punctuation_alone_finds_nothing(notes):
    assert notes.search("?! *") == []


def test_results_are_ranked_limited_and_have_snippets(user):
    padding = "Nothing to see here. " * 40
    store = user.store(
        {"a/one.md": "kiwi", "b/both.md": f"{padding}kiwi and mango. {padding}"}
        | {f"{n}.md": padding for n in range(5)}
    )
    best, second = user.get(f"{store.url}/search", q="mango kiwi")["data"]
    assert best.keys() == {"id", "path", "snippet", "score"}
    assert {best["path"], second["path"]} == {"a/one.md", "b/both.md"}
    assert best["score"] > second["score"] > 0
    snippet = user.get(f"{store.url}/search", q="mangoes")["data"][0]["snippet"]
    assert "kiwi and mango" in snippet
    assert len(snippet) < 200
    assert store.search("kiwi", limit=1) == ["a/one.md"]
    assert store.search("kiwi", limit=1, path_prefix="b/") == ["b/both.md"]


def test_search_sees_every_write_and_writes_do_not_touch_it(server, store):
    made = store.create("a.md", "kiwi")
    assert list((server.data / "cache/indexes" / store.id).rglob("search*")) == []
    assert store.search("kiwi") == ["a.md"]
    store.update(made, "mango", path="b.md")
    assert (store.search("kiwi"), store.search("mango")) == ([], ["b.md"])
    store.remove(made)
    assert store.search("mango") == []


def test_in_a_large_store_a_word_that_is_everywhere_only_fills_up_the_results(user):
    store = user.store({"old/rare.md": "project kiwi"} | {f"n/{n}.md": "project" for n in range(1100)})
    found = store.search("project kiwi", limit=5)
    assert (found[0], len(set(found))) == ("old/rare.md", 5)
    assert store.search("project", path_prefix="old/") == ["old/rare.md"]
