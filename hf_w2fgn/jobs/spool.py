"""An input that has been read and checked to its end, and waits on disk."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import IO

from ..core.documents import Document
from ..corpus.formats.jsonl import json_line


class Spool:
    """Copies documents, without their entities, into an open `file`. A mistake on the last line then shows at once."""

    def __init__(self, documents: Iterable[Document], file: IO[bytes]) -> None:
        self.file, self.characters = file, 0
        digest = hashlib.sha256()
        for doc in documents:
            file.write(line := json_line([doc.text, doc.annotated_types, doc.words, doc.fields]).encode())
            digest.update(line)
            self.characters += len(doc.text)
        file.flush()
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[Document]:
        self.file.seek(0)
        for text, types, words, fields in map(json.loads, self.file):
            types, words = None if types is None else tuple(types), words and list(map(tuple, words))
            yield Document(text, annotated=False, annotated_types=types, words=words, fields=fields)
