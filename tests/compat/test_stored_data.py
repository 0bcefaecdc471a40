"""Data written by a release opens, whole, in every later one. Never change an archive here: add another.

format_1.tar.gz holds a data directory without its cache, and `expected.json`: the tokens, and what the release that
wrote it answered to each request. A later release may add fields to those answers.
"""

import json
import sqlite3
import tarfile
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from memstore.catalog import tables
from memstore.errors import SetupError
from tests.support.programs import git, memstore
from tests.support.servers import InProcess
from tests.support.user import Store, User


def includes(found, expected):
    if isinstance(expected, dict):
        return all(key in found and includes(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(includes, found, expected))
    return found == expected


@pytest.mark.parametrize("catalog", ["sqlite", "postgres"])
def test_format_1_opens_whole(request, tmp_path, catalog):
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_bytes())
    url = request.getfixturevalue("postgres").new_database() if catalog == "postgres" else None
    if url:
        memstore("migrate", "--data", tmp_path / "data", MEMSTORE_DATABASE_URL=url)
    with InProcess(tmp_path / "data", MEMSTORE_DATABASE_URL=url) as server:
        users = {name: User(server, token) for name, token in expected["tokens"].items()}
        assert len(expected["answers"]) > 20
        for name, path, status, answer in expected["answers"]:
            response = users[name].http.get(path)
            assert response.status_code == status, path
            assert answer is None or includes(response.json(), answer), path
        for store_id, log in expected["logs"].items():
            assert git(Store(users["aiko"], store_id).repository, "log", "--all", "--format=%H") == log
        assert server.problems() == []

        store = Store(users["aiko"], expected["store"])
        assert users["aiko"].post(f"/dreams/{expected['dream']}/apply")["paths"] == expected["left_to_apply"]
        store.redact(store.create("new.md", "text")["memory_version_id"])
        assert store.dream()["status"] == "completed"
        assert server.problems() == []


def test_the_migrations_lead_to_the_tables_in_the_code(server):
    with server.backend.catalog.database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.schema) == []


def test_a_newer_catalog_is_refused_by_name(alone):
    connection = sqlite3.connect(alone.data / "catalog.sqlite3", isolation_level=None)
    connection.execute("UPDATE alembic_version SET version_num = '9999'")
    connection.close()
    with pytest.raises(SetupError, match=r"newer memstore.*9999"):
        InProcess(alone.data).start()
