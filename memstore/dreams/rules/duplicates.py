"""Merging files and blocks that are the same apart from whitespace."""

import re
from collections import Counter, defaultdict

from memstore.dreams.pages import clip
from memstore.dreams.rules.links import Directory
from memstore.dreams.rules.markdown import Block
from memstore.dreams.rules.plan import Note, Plan

# Agents look for these by name, so they are kept even beside a twin.
_FIXED_NAME = re.compile(r"[A-Z_]{4,}\.md|readme\.md|index\.md")
_COPY = re.compile(r"copy|backup|\bbak\b|\bold\b|dup|archive|コピー|副本|\(\d+\)", re.IGNORECASE)
_SHORTEST_PARAGRAPH = 12  # bytes; "Yes." twice is two answers


def merge_files(plan: Plan) -> None:
    directory = Directory(plan)
    inbound = Counter(
        path
        for note in plan.notes.values()
        for link in note.document.links
        for path in directory.targets(note, link) or ()
    )
    groups = defaultdict(list)
    for note in plan.notes.values():
        if not note.is_record and not note.is_quotes and note.document.text.strip():
            # The same relative link means different things in different folders.
            leads_to = tuple(directory.written(note, link) for link in note.document.links if not link.is_wiki)
            groups[note.document.fingerprint, leads_to].append(note)

    def rank(note: Note) -> tuple[object, ...]:
        fixed, copy = _FIXED_NAME.fullmatch(note.file_name), _COPY.search(note.path)
        return not fixed, -len(note.metadata), bool(copy), -inbound[note.path], len(note.path), note.path

    for kept, *twins in (sorted(group, key=rank) for group in groups.values()):
        for twin in twins:
            if (
                _FIXED_NAME.fullmatch(twin.file_name)
                or _are_parallel(kept, twin)
                or twin.metadata.items() - kept.metadata.items()
            ):
                message = "These have the same text, but their names or metadata may be what tells them apart."
                plan.report("near_duplicate", [kept.path, twin.path], message)
            else:
                plan.delete(twin, f"It is the same as {kept.path}, apart from whitespace.", kept=kept.path)


def _are_parallel(one: Note, other: Note) -> bool:
    """As in people/ana/diet.md and people/ben/diet.md, where only the folder says whom an untitled text is about."""
    same_depth = one.path.count("/") == other.path.count("/")
    return same_depth and one.file_name == other.file_name and not one.document.title and not _COPY.search(other.path)


def merge_blocks(plan: Plan) -> None:
    """Within a file only: the same line in two files is about two subjects as often as not."""
    for note in list(plan.notes.values()):
        if note.is_record or note.is_quotes:
            continue
        seen = set()
        repeats: list[Block] = []
        for block in note.document.blocks:
            if block.kind == "step" or "~~" in block.text or (repeats and block.start < repeats[-1].end):
                continue
            if block.kind == "paragraph" and len(block.text.encode()) < _SHORTEST_PARAGRAPH:
                continue
            key = (block.context, block.text, block.shape)
            if key in seen:
                repeats.append(block)
            seen.add(key)
        if repeats:
            reason = f"Removes what is repeated exactly under the same heading, such as: {clip(repeats[0].text, 120)}"
            plan.write(note.path, note.document.without(repeats), reason)
