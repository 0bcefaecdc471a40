"""The sync, driven one step at a time."""

import contextlib
import shutil

import pytest

from memstore.client import mount
from memstore.client.api import Api
from tests.support.user import files_in, write_files

FILES = {"a.md": "one\r\n", "d/日本.md": "two", "d/e/f.md": ""}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "mount"


@pytest.fixture
def store(remote):
    return remote.store(FILES)


@pytest.fixture
def mounting(remote, folder, keep, monkeypatch):
    monkeypatch.setattr(mount, "_SETTLE_SECONDS", 0)

    def start(*stores, access=("read_write",) * 16):
        resources = [
            {"type": "memory_store", "memory_store_id": s.id, "access": a} for s, a in zip(stores, access, strict=False)
        ]
        session_id = remote.post("/sessions", {"resources": resources})["id"]
        api = keep(contextlib.closing(Api(remote.server.url, remote.as_session(session_id).token)))
        said = []
        mounted = mount.Mount(api, session_id, folder, said.append)
        mounted.said, mounted.session_id = said, session_id
        return mounted

    return start


def test_changes_go_both_ways(mounting, store, folder):
    mounted = mounting(store)
    assert files_in(folder) == FILES
    moved = store.at("d/日本.md")
    write_files(folder, {"a.md": "edited", "new/n.md": "\ufeffnew "})
    (folder / "d/日本.md").rename(folder / "moved.md")
    store.remove(store.at("d/e/f.md"))
    store.create("d/e", "a file where a folder was")
    mounted.sync()
    mounted.sync()
    expected = {"a.md": "edited", "new/n.md": "\ufeffnew ", "moved.md": "two", "d/e": "a file where a folder was"}
    assert store.files() == files_in(folder) == expected
    assert store.at("moved.md")["id"] == moved["id"]
    assert store.versions()[0]["created_by"]["session_id"] == mounted.session_id
    (folder / "a.md").unlink()
    count = len(store.versions())
    assert mounted.finish()
    assert ("a.md" in store.files(), len(store.versions()), mounted.said) == (False, count + 1, [])


def test_an_edit_on_both_sides_keeps_both_texts(mounting, store, folder):
    mounted = mounting(store)
    write_files(folder, {"a.md": "mine", "d/日本.md": "edited here", "both.md": "new here"})
    (folder / "d/e/f.md").unlink()
    store.update(store.at("a.md"), "theirs")
    store.remove(store.at("d/日本.md"))
    store.update(store.at("d/e/f.md"), "edited there")
    store.create("both.md", "new there")
    assert mounted.finish()
    assert store.files() == files_in(folder)
    assert sorted(store.files().values()) == ["edited here", "edited there", "mine", "new here", "new there", "theirs"]
    assert store.files()["a.md"] == "theirs"


def test_the_first_store_wins_a_clash_and_the_first_writable_gets_new_files(mounting, remote, store, folder):
    second, third = remote.store({"a.md": "hidden", "d": "hidden", "b.md": "b"}), remote.store({"c.md": "c"})
    mounted = mounting(store, second, third, access=("read_only", "read_write", "read_write"))
    assert files_in(folder) == FILES | {"b.md": "b", "c.md": "c"}
    assert [message.split()[0] for message in mounted.said] == ["a.md", "d"]
    write_files(folder, {"new.md": "n", "c.md": "edited"})
    assert mounted.finish()
    assert (second.files()["new.md"], third.files()) == ("n", {"c.md": "edited"})


def test_edits_that_cannot_be_saved_are_reported_and_stay(mounting, remote, store, folder):
    other = remote.store()
    mounted = mounting(store, other, access=("read_only", "read_write"))
    bad = {
        "a.md": b"read-only",
        "big.md": b"x" * 102_401,
        "latin.md": b"caf\xe9",
        "nul.md": b"\0",
        ".gitmodules": b"",
        "\udcff": b"",
    }
    write_files(folder, bad | {"good.md": "fine"})
    store.update(store.at("a.md"), "changed there too")
    assert not mounted.finish()
    assert mounted.unsaved.keys() == bad.keys()
    assert all((folder / name).read_bytes() == content for name, content in bad.items())
    assert other.files() == {"good.md": "fine"}


def test_links_and_editors_files_are_skipped(mounting, store, folder, tmp_path):
    mounted = mounting(store)
    outside = write_files(tmp_path / "outside", {"secret.md": "private"})
    write_files(folder, dict.fromkeys([".a.md.swp", "a.md~", "#a.md#", "4913", "a.md.tmp.12.34", ".git/config"], "x"))
    (folder / "link.md").symlink_to(outside / "secret.md")
    shutil.rmtree(folder / "d")
    (folder / "d").symlink_to(outside)
    store.create("d/planted.md", "must not land outside")
    assert mounted.finish()
    assert store.files().keys() == {*FILES, "d/planted.md"}
    assert files_in(outside) == {"secret.md": "private"}
    assert sum("symbolic link" in message for message in mounted.said) == 2


@pytest.mark.parametrize("refilled", [False, True])
@pytest.mark.parametrize("noticed", [0, 3])
def test_a_wiped_folder_does_not_empty_the_store(mounting, store, folder, refilled, noticed):
    mounted = mounting(store)
    (folder / "a.md").unlink()
    mounted.sync()  # half way through the wipe
    shutil.rmtree(folder)
    extra = {"new.md": "", "other.md": "x"} if refilled else {}
    write_files(folder, extra)
    for _ in range(noticed):
        mounted.sync()
    assert mounted.finish()
    assert store.files() == files_in(folder) == FILES | extra


def test_a_wipe_that_spares_hidden_files_and_another_store_is_still_a_wipe(mounting, remote, store, folder):
    store.create(".obsidian/app.json", "{}")
    mounted = mounting(store, remote.store({"z.md": "z"}))
    shutil.rmtree(folder / "d")
    (folder / "a.md").unlink()
    assert mounted.finish()
    assert store.files().keys() == {*FILES, ".obsidian/app.json"}


def test_files_that_were_there_are_neither_overwritten_nor_uploaded(mounting, store, folder):
    store.update(store.at("d/日本.md"), "newer")
    write_files(folder, {"a.md": "someone else's", "other.md": "private", "d/日本.md": "two"})
    before = store.refs()
    mounted = mounting(store)
    assert mounted.finish()
    assert files_in(folder) == {"a.md": "someone else's", "other.md": "private", "d/日本.md": "newer", "d/e/f.md": ""}
    assert sorted(message.split()[0] for message in mounted.said) == ["a.md", "other.md"]
    write_files(folder, {"other.md": "edited"})
    assert not mounted.finish()
    assert store.refs() == before


def test_a_redaction_reaches_the_folder(mounting, store, folder):
    mounted = mounting(store)
    store.redact(store.at("a.md")["memory_version_id"])
    mounted.sync()
    assert files_in(folder)["a.md"] == "[redacted]"


def test_a_large_store_arrives_whole(mounting, remote, folder):
    files = {f"{n % 7}/{n}.md": str(n) for n in range(1100)}
    mounting(remote.store(files))
    assert files_in(folder) == files
