"""Erasing a text wherever it is. The text lives only in this call: it is never logged or stored."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial

from memstore.errors import Damaged, Invalid, NotFound
from memstore.model import limits
from memstore.model.callers import Caller
from memstore.model.erasures import Erasure, Holder
from memstore.model.paging import ALWAYS, Seek
from memstore.model.stores import Store, Version
from memstore.model.text import REDACTED
from memstore.service import access, eraser
from memstore.service.backend import Backend
from memstore.storage.draft import Draft
from memstore.storage.snapshot import Snapshot


@dataclass
class _Search:
    """What has been found in one store, up to a place in its history."""

    sequence: int
    versions: list[Version] = field(default_factory=list)
    in_objects: bool = False
    """Some blob has the text. A write that failed can leave one that no version refers to."""


def erase(backend: Backend, caller: Caller, store_id: str, text: str, dry_run: bool = False) -> Erasure:
    store = access.managed(backend, caller, store_id)
    if not text.strip() or text in REDACTED:
        raise Invalid(f"text is blank or part of {REDACTED!r}, which would replace it. Give the whole secret.", "text")
    found: list[Version] = []
    done: set[str] = set()
    # A dream that completes meanwhile joins the family; one that is still running is stopped by the intent.
    while waiting := [member for member in backend.catalog.stores.family(store) if member.id not in done]:
        done |= {member.id for member in waiting}
        searches = [search for member in waiting if (search := _search(backend, caller, member, text, dry_run))]
        versions = [version for search in searches for version in search.versions]
        found += versions
        if not dry_run and (versions or any(s.in_objects for s in searches) or _in_dreams(backend, store, text)):
            # One intent for all, and only once no current version holds the text, so each store is rewritten once.
            backend.catalog.erasures.record(store, list(dict.fromkeys(v.id for v in versions)), caller.actor)
    complete = not dry_run and eraser.finish_soon(backend, store)
    return Erasure(dry_run, complete, found, list(_holders(backend, store, text)))


def _search(backend: Backend, caller: Caller, store: Store, text: str, dry_run: bool) -> _Search | None:
    """Search the bulk without the store's lock and the tail with it, and take the text out of current memories."""

    def bulk(snapshot: Snapshot) -> _Search:
        blobs = snapshot.blobs_holding(text.encode())
        return _Search(snapshot.sequence, [v for blob in blobs for v in snapshot.with_blob(blob)], bool(blobs))

    def tail(search: _Search, _: Store, draft: Draft) -> _Search:
        versions = search.versions + [v for v in draft.since(search.sequence) if v.blob and text in draft.text(v)]
        for version in versions:
            if draft.is_current(version):
                draft.update(version, content=_without(draft.text(version), text))
        return _Search(draft.sequence, versions, search.in_objects)

    try:
        search = backend.read(store, bulk)
        if not dry_run:
            search = backend.write(store.id, caller.author, partial(tail, search))
    except NotFound:
        return None
    search.versions.sort(key=lambda version: version.sequence)
    return search


def _without(content: str, text: str) -> str:
    """The marker can outgrow the size limit, or form the text anew with its neighbours; then less is put in."""
    marked = content.replace(text, REDACTED)
    if text not in marked and len(marked.encode()) <= limits.CONTENT_BYTES:
        return marked
    while text in content:
        content = content.replace(text, "")
    return content


def _holds(value: object, text: str) -> bool:
    if isinstance(value, str):
        return text in value
    if isinstance(value, Mapping):
        return _holds(list(value.items()), text)
    return isinstance(value, list | tuple) and any(_holds(item, text) for item in value)


def _in_dreams(backend: Backend, store: Store, text: str) -> bool:
    """Whether a report has the text, or a running dream may be about to write it."""
    for dream in backend.catalog.dreams.concerning(store.user_id, store.id):
        try:
            report = backend.reports.read(dream.id)
        except Damaged:
            return True
        if dream.status == "running" or (report and _holds(asdict(report), text) and report != report.blanked()):
            return True
    return False


def _holders(backend: Backend, store: Store, text: str) -> Iterator[Holder]:
    """The places that an erasure does not reach and that have the text."""
    for relative in backend.catalog.stores.relatives(store):
        for name in ("name", "description", "metadata"):
            if _holds(getattr(relative, name), text):
                yield Holder("memory_store", relative.id, name)
        with contextlib.suppress(Damaged, NotFound):
            yield from backend.read(relative, partial(_memory_holders, text, not relative.comes_from(store)))
    seek = Seek[str](None, False, 500)
    while sessions := backend.catalog.sessions.page(store.user_id, seek, ALWAYS, include_archived=True):
        seek = Seek(sessions[-1].id, False, seek.count)
        for session in sessions:
            labels = (session.title, session.metadata, [resource.instructions for resource in session.resources])
            if _holds(labels, text):
                yield Holder("session", session.id, "metadata")
            if any(_holds(event.body, text) for _, event in backend.transcripts.read(session.id)):
                yield Holder("session", session.id, "events")
    for dream in backend.catalog.dreams.concerning(store.user_id, store.id):
        if text in dream.instructions:
            yield Holder("dream", dream.id, "instructions")


def _memory_holders(text: str, out_of_reach: bool, snapshot: Snapshot) -> list[Holder]:
    blobs = snapshot.blobs_holding(text.encode()) if out_of_reach else set()
    holders = {}
    for v in snapshot.since(0):
        for name, has in (
            ("path", text in v.path),
            ("metadata", _holds(v.metadata, text)),
            ("content", v.blob in blobs),
        ):
            if has:
                holders[v.memory_id, name] = Holder("memory", v.memory_id, name, v.store_id, v.path)
    return list(holders.values())
