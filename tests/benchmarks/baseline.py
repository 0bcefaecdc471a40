"""What memstore is measured against: an empty Flask route, and a plain pygit2 commit with libgit2's syncs on."""

import os

import pygit2
from flask import Flask, request

pygit2.settings.enable_fsync_gitdir(True)
repository = pygit2.Repository(os.environ["BASELINE_REPOSITORY"])
app = Flask(__name__)


@app.get("/healthz")
def empty():
    return ""


@app.post("/commit")
def commit():
    body = request.get_json(force=True)
    folder, name = body["path"].split("/")
    parent = None if repository.head_is_unborn else repository.head.peel(pygit2.Commit)
    root = repository.TreeBuilder(parent.tree) if parent else repository.TreeBuilder()
    inner = repository.TreeBuilder(entry.id) if (entry := root.get(folder)) is not None else repository.TreeBuilder()
    inner.insert(name, repository.create_blob(body["content"].encode()), pygit2.GIT_FILEMODE_BLOB)
    root.insert(folder, inner.write(), pygit2.GIT_FILEMODE_TREE)
    who = pygit2.Signature("baseline", "baseline@memstore.invalid")
    return {"id": str(repository.create_commit("HEAD", who, who, "Write", root.write(), [parent.id] if parent else []))}
