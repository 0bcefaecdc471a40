"""Looking at what is on disk."""

import contextlib
import secrets
import subprocess
import zlib

from tests.support.programs import environment


def new_secret():
    """One token to the search index, and one that its stemmer leaves alone."""
    return f"zq{secrets.token_hex(12)}0"


def holders(text, *roots):
    """Every file that has the text, as it is or inflated, and every repository with an object that has it.

    Objects count whether they are reachable or not, loose or packed.
    """
    needle, found = text.encode(), []
    for path in (path for root in roots for path in (root, *root.rglob("*"))):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file():
                data = path.read_bytes()
                with contextlib.suppress(zlib.error):
                    data += zlib.decompressobj().decompress(data)
            elif (path / "objects").is_dir():
                command = ["git", "--git-dir", path, "cat-file", "--batch-all-objects", "--batch"]
                data = subprocess.run(command, env=environment(), capture_output=True).stdout
            else:
                continue
            if needle in data:
                found.append(path)
    return found


def size_of(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
