"""Keeping a MEMORY.md index in step with the notes beside it."""

import re
from collections import defaultdict

from memstore.dreams.guards import without_secrets
from memstore.dreams.pages import clip
from memstore.dreams.rules.links import Directory, href
from memstore.dreams.rules.markdown import Block, Link
from memstore.dreams.rules.plan import Note, Plan
from memstore.model import limits
from memstore.model.paths import folders_of

FILE_NAME = "MEMORY.md"
_BEFORE_LINK = re.compile(r"\ufeff?\s*[-*+]\s+[*_]{0,2}(?:\[\[|\[(?:\\.|[^\]])*\]\(<?)")


def _entries(note: Note, directory: Directory) -> list[tuple[Block, Link]]:
    """The list items that start with a link to a note. None at all if the file is mostly prose."""
    document = note.document
    first = {link.line: link for link in reversed(document.links)}
    entries = [
        (block, link)
        for block in document.blocks
        if block.kind == "item"
        and (link := first.get(block.start))
        and _BEFORE_LINK.fullmatch(document.lines[link.line][: link.start])
        and directory.targets(note, link) is not None
    ]
    prose = sum(block.kind != "paragraph" for block in document.blocks) - len(entries)
    prose += max(0, sum(block.kind == "paragraph" for block in document.blocks) - 2)  # an introduction is no prose
    return entries if len(entries) >= prose else []


def _indexes(plan: Plan, directory: Directory) -> dict[str, Note]:
    """By folder."""
    return {n.folder: n for n in plan.notes.values() if n.file_name == FILE_NAME and _entries(n, directory)}


def drop_dead_entries(plan: Plan) -> None:
    """Drop the entries of notes that are gone, and of those whose stand-in has an entry already."""
    directory = Directory(plan)
    for index in _indexes(plan, directory).values():
        entries = _entries(index, directory)
        listed = {path for _, link in entries for path in directory.targets(index, link) or ()}
        dead = []
        for block, link in entries:
            if (
                directory.targets(index, link)
                or not directory.is_local(index, link)
                or block.shape.count(("inline", "")) > 1
            ):
                continue
            meant = directory.meant(index, link)
            candidates, merged = directory.successors(meant), meant <= plan.removed.keys()
            if not candidates or (merged and candidates <= listed):
                dead.append((block, link))
            elif len(candidates) == 1:
                listed |= candidates
        if dead:
            names = clip(", ".join(link.target for _, link in dead), 300)
            text = index.document.without([block for block, _ in dead])
            plan.write(index.path, text, f"Drops the index entries of files that are gone: {names}.")


def add_missing_entries(plan: Plan) -> None:
    directory = Directory(plan)
    indexes = _indexes(plan, directory)
    under = defaultdict(list)
    for note in plan.notes.values():
        home = next((folder for folder in folders_of(note.path) if folder in indexes), None)
        if home is not None and note.file_name != FILE_NAME:
            under[home].append(note)
    for folder, notes in under.items():
        index = indexes[folder]
        links = index.document.links
        listed = {p for link in links for p in directory.targets(index, link) or directory.candidates(index, link)}
        lists_records = any(note.is_record for note in notes if note.path in listed)
        _add(plan, directory, index, [n for n in notes if n.path not in listed and (lists_records or not n.is_record)])


def _add(plan: Plan, directory: Directory, index: Note, missing: list[Note]) -> None:
    text = index.document.text
    last, link = _entries(index, directory)[-1]
    ending = "\r\n" if "\r\n" in text else "\n"
    bullet = index.document.lines[link.line].lstrip("\ufeff \t")[0]
    room = limits.CONTENT_BYTES - len(text.encode()) - len(ending)
    added = {}
    for note in missing:
        line = f"{bullet} {_entry(index, note)}{ending}"
        if (size := len(line.encode())) <= room:
            added[note.path] = line
            room -= size
    if len(added) < len(missing):
        plan.report("too_large", [index.path], f"The index has no room for {len(missing) - len(added)} more files.")
    if added:
        head, tail = "".join(index.document.lines[: last.end]), "".join(index.document.lines[last.end :])
        head += ending * (not head.endswith("\n"))
        reason = f"Lists files that the index left out: {clip(', '.join(added), 300)}."
        plan.write(index.path, head + "".join(added.values()) + tail, reason, list(added))


def _entry(index: Note, note: Note) -> str:
    """In the note's own words, less what would be read as markup."""

    def plain(text: str, most: int) -> str:
        return clip(" ".join(re.sub(r"[\[\]`\\]|~~", " ", without_secrets(text)).split()), most)

    title = plain(note.document.title or "", 80) or plain(note.file_name.rpartition(".")[0], 80)
    description = plain(note.document.fields.get("description", ""), 160)
    return f"[{title}]({href(index, note.path)})" + f" — {description}" * bool(description)
