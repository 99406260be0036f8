"""An input that has been read and checked to its end, and waits on disk."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import IO

from ..core.entities import Record
from ..corpus.formats.jsonl import json_line


class Spool:
    """Copies records into an open `file`. A mistake on the last line then shows at once, and not after hours."""

    def __init__(self, records: Iterable[Record], file: IO[bytes]) -> None:
        self.file, self.characters = file, 0
        digest = hashlib.sha256()
        for record in records:
            file.write(line := json_line(record).encode())
            digest.update(line)
            self.characters += len(record["text"])
        file.flush()
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[Record]:
        self.file.seek(0)
        return map(json.loads, self.file)
