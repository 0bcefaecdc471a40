"""Printing. Results go to standard output, and progress and warnings to standard error."""

import json
import re
import time

import click


def printable(text: str) -> str:
    """Memories are written by agents, and must not be able to command a terminal."""
    text = text.replace("\r\n", "\n").encode(errors="backslashreplace").decode()
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def show(text: str) -> None:
    click.echo(printable(text))


def show_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2).encode(errors="backslashreplace"))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


class Progress:
    """Says each new stage, but at most once a second while only the numbers change."""

    def __init__(self) -> None:
        self._last, self._when = "", 0.0

    def __call__(self, text: str) -> None:
        same_stage = re.sub(r"[\d,]+", "", text) == re.sub(r"[\d,]+", "", self._last)
        if text != self._last and not (same_stage and time.monotonic() - self._when < 1):
            note(text)
            self._last, self._when = text, time.monotonic()
