"""The quick way to the rows that every request needs."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import Select

from memstore.catalog.database import Database, translated_errors


class Lookup:
    """A query by one key that every request makes. It is compiled once and run on the bare driver, for speed."""

    def __init__(self, database: Database, query: Select[Any]) -> None:
        """The query has one parameter, named `key`."""
        self._database, self._query = database, query
        dialect = database.engine.dialect
        self._sql = str(query.compile(dialect=dialect))
        self._positional = dialect.positional
        decoders = (
            column.type.dialect_impl(dialect).result_processor(dialect, None) for column in query.selected_columns
        )
        self._decoders = [(place, decode) for place, decode in enumerate(decoders) if decode]
        self._failure = dialect.loaded_dbapi.Error

    def first(self, key: str) -> Sequence[Any] | None:
        try:
            with translated_errors(), closing(self._database.engine.raw_connection()) as connection:
                cursor = connection.cursor()
                cursor.execute(self._sql, (key,) if self._positional else {"key": key})
                rows = cursor.fetchall()
        except self._failure:
            # The ordinary way knows what a failure means, and drops the connections that are dead.
            return next(iter(self._database.rows(self._query, key=key)), None)
        if not rows:
            return None
        row = list(rows[0])
        for place, decode in self._decoders:
            row[place] = decode(row[place])
        return row
