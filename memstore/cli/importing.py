"""`memstore import` and `memstore sessions import`."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from memstore.cli import options
from memstore.cli.output import Progress, note, show, show_json
from memstore.client import notes, transcripts
from memstore.client.api import ApiError
from memstore.client.sessions import Importer
from memstore.errors import Invalid


@click.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--store", "store_id", metavar="ID", help="The store to import into.")
@click.option("--name", help="Or its name. It is created if there is none of that name.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@options.as_json
def import_(folder: Path, store_id: str | None, name: str | None, dry_run: bool, as_json: bool) -> None:
    """Bring a folder of notes into a store. Run again, it sends only what has changed."""
    if bool(store_id) == bool(name):
        raise click.UsageError("Give either --store ID or --name NAME.")
    api = options.api()
    tally = notes.import_folder(
        api, folder, store_id or notes.store_named(api, name or "", create=not dry_run), dry_run, Progress()
    )
    for path, reason in sorted(tally.skipped.items()):
        note(f"Skipped {path}: {reason}")
    if as_json:
        return show_json(asdict(tally))
    for verb, paths in (("create", tally.created), ("update", tally.updated)) if dry_run else ():
        for path in paths:
            show(f"Would {verb} {path}")
    counts = f"{len(tally.created)} created, {len(tally.updated)} updated, "
    counts += f"{tally.unchanged} unchanged, {len(tally.skipped)} skipped"
    return show(f"{'Dry run for' if dry_run else 'Imported into'} {tally.store_id or 'a new store'}: {counts}.")


@click.group()
def sessions() -> None:
    """Work with sessions."""


@sessions.command("import")
@click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--store", "store_id", metavar="ID", required=True, help="The store whose dreams are to learn from them.")
def import_sessions(paths: tuple[Path, ...], store_id: str) -> None:
    """Import Claude Code's JSONL transcripts, or JSON arrays of OpenAI's or Anthropic's messages."""
    importer, failed = Importer(options.api(), store_id), False
    # Oldest first, since a dream takes the sessions created last for the most recent.
    for path in sorted(paths, key=lambda path: path.stat().st_mtime):
        try:
            for events in transcripts.conversations(path.read_bytes(), partial(_warn, path)):
                imported = importer.add(events, path.name)
                show(f"{path}: {imported.added} new event(s) in {imported.session_id}")
        except (Invalid, ApiError) as error:
            if error.status not in (400, 409):  # the server's trouble, not this file's
                raise
            note(f"Skipped {path}: {error.message}")
            failed = True
    sys.exit(int(failed))


def _warn(path: Path, message: str) -> None:
    note(f"{path}: {message}")
