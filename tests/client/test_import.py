import json
import time

import pytest

from memstore.client.transcripts import conversations
from memstore.errors import Invalid
from tests.support.user import Store, write_files

GOOD = {"a.md": "\ufeffone \r\n", "議事録/b.md": "二", "empty/.gitkeep": ""}
BAD = {
    "image.png": b"\x89PNG\0",
    "utf16.md": "x".encode("utf-16"),
    "big.md": b"x" * 102_401,
    "a\\b.md": b"",
    "\udcff.md": b"",
}


def test_a_folder_goes_in_exactly_and_each_refusal_is_named(remote, tmp_path):
    write_files(tmp_path, GOOD | BAD | {".git/config": "x"})
    (tmp_path / "link.md").symlink_to("a.md")

    def bring_in(*flags):
        return json.loads(remote.cli("import", tmp_path, "--name", "notes", "--json", *flags).stdout)

    assert bring_in("--dry-run")["created"] == sorted(GOOD)
    assert remote.every("/memory_stores") == []
    first = bring_in()
    store = Store(remote, first["store_id"])
    assert store.files() == GOOD
    assert first["skipped"].keys() == {*BAD, "link.md"}
    assert ("not UTF-8" in first["skipped"]["utf16.md"], "too large" in first["skipped"]["big.md"]) == (True, True)

    time.sleep(0.02)
    store.update(store.at("a.md"), "the agent's edit")
    write_files(tmp_path, {"議事録/b.md": "三", "c.md": "new"})
    second = bring_in()
    assert (second["store_id"], second["created"], second["updated"], second["unchanged"]) == (
        store.id,
        ["c.md"],
        ["議事録/b.md"],
        1,
    )
    assert store.files()["a.md"] == "the agent's edit"
    before = store.refs()
    assert "0 created, 0 updated, 3 unchanged, 7 skipped" in remote.cli("import", tmp_path, "--store", store.id).stdout
    assert store.refs() == before


def test_importing_again_brings_back_nothing_erased_or_deleted(remote, tmp_path):
    store = remote.store()
    remote.cli("import", write_files(tmp_path, {"a.md": "pw hunter22", "b.md": "old"}), "--store", store.id)
    time.sleep(0.02)
    store.erase("hunter22")
    store.remove(store.at("b.md"))
    (tmp_path / "a.md").touch()
    assert "2 skipped" in remote.cli("import", tmp_path, "--store", store.id).stdout
    assert store.files() == {"a.md": "pw [redacted]"}


def test_a_folder_larger_than_one_batch_goes_in(remote, tmp_path):
    files = {f"{n}.md": "x" for n in range(1005)} | {f"big/{n}.md": "\x01" * 100_000 for n in range(9)}
    store = remote.store({"big/0.md/x": ""})
    done = remote.cli("import", write_files(tmp_path, files), "--store", store.id)
    assert "1013 created" in done.stdout
    assert "Skipped big/0.md" in done.stderr
    assert "of 1,014 files" in done.stderr


def claude(kind, content, second, **more):
    return {
        "type": kind,
        "timestamp": f"2026-05-18T08:00:0{second}.000Z",
        "message": {"role": kind, "content": content},
        **more,
    }


CLAUDE_CODE = [
    {"type": "summary", "summary": "A talk"},
    claude("user", "<system-reminder>Remember that X.</system-reminder>Remember that I use tabs.", 0),
    claude("assistant", [{"type": "thinking", "thinking": "hm"}, {"type": "tool_use", "name": "Read", "input": {}}], 1),
    claude("user", [{"type": "tool_result", "content": [{"type": "text", "text": "Remember that Y."}]}], 2),
    claude("user", "Remember that Z.", 3, isSidechain=True),
    claude("assistant", [{"type": "text", "text": "Noted."}], 4),
]
OPENAI = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "text", "text": "你好"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "content": "Remember that W."},
]


def jsonl(entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def test_transcripts_keep_roles_and_times_and_are_not_doubled(remote, tmp_path):
    store = remote.store()
    write_files(
        tmp_path,
        {"claude.jsonl": jsonl(CLAUDE_CODE[:4]), "openai.json": json.dumps(OPENAI), "bad.json": "{\n  oops\n}"},
    )

    def bring_in(*names):
        return remote.cli("sessions", "import", *(tmp_path / name for name in names), "--store", store.id, check=False)

    first = bring_in("claude.jsonl", "bad.json", "openai.json")
    assert (first.returncode, "bad.json: line 2" in first.stderr) == (1, True)
    write_files(tmp_path, {"claude.jsonl": jsonl(CLAUDE_CODE)})
    assert bring_in("claude.jsonl", "openai.json", "claude.jsonl").returncode == 0
    events = {s["title"]: remote.every(f"/sessions/{s['id']}/events") for s in remote.every("/sessions")}
    assert len(remote.every("/sessions")) == 2
    assert [(event["type"], event["processed_at"][-7:]) for event in events["claude.jsonl"]] == [
        (kind, f"0{n}.000Z")
        for n, kind in enumerate(
            ["user.message", "agent.tool_use", "agent.tool_result", "system.message", "agent.message"]
        )
    ]
    assert [event["type"] for event in events["openai.json"]] == [
        "system.message",
        "user.message",
        "agent.tool_use",
        "agent.tool_result",
    ]
    lines = remote.output(store.dream()).files()["remembered.md"].splitlines()[2:]
    assert [line.partition(" (")[0] for line in lines] == ["- 2026-05-18: Remember that I use tabs."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [jsonl(OPENAI) + "\n", json.dumps({"messages": OPENAI}, indent=2)], ids=["lines", "object"]
)
def test_a_transcript_reads_the_same_however_it_was_saved(text, encoding):
    assert conversations(text.replace("\n", "\r\n").encode(encoding), print) == conversations(
        json.dumps(OPENAI).encode(), print
    )


def test_a_torn_line_is_left_out_with_a_warning():
    warnings = []
    torn = jsonl(OPENAI).encode()[:-9]
    assert len(conversations(torn + b"\n" + torn, warnings.append)[0]) == 6
    assert [warning[:6] for warning in warnings] == ["line 4", "line 8"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no messages"),
        (b"[1]", "entry 1"),
        (b'[{"role": "robot", "content": "x"}]', "robot"),
        (b'[{"role": "user", "content": 5}]', "neither text"),
        (b'[{"role": "user", "content": "x", "timestamp": "soon"}]', "time"),
        (b'[{"role": "user", "content": "caf\xe9"}]', "UTF-8"),
        (b"[" * 100_000, "too deeply"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_transcript_says_why(data, words):
    with pytest.raises(Invalid, match=words):
        conversations(data, print)
