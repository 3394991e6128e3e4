"""Files that take their place only once they are whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamrec.errors import InvalidInput


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty file, alone in a scratch folder, that replaces `path` if the block ends well.

    Only its owner can read it, since what we write holds users' data.
    """
    try:
        with tempfile.TemporaryDirectory(prefix=".streamrec-draft-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            draft.touch(0o600)
            yield draft
            draft.chmod(0o600)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror or error}.") from None
