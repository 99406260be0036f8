"""Leaving out the notes that earlier runs have done."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence

from ..core.documents import Document, true_id
from ..core.errors import InputError
from ..corpus.opening.json_records import is_json, json_records
from ..corpus.opening.listing import has_suffix, list_files
from ..corpus.opening.records import read_text
from ..corpus.opening.source import Source
from ..corpus.reading import Reading

logger = logging.getLogger(__name__)

WHY = "Two patients' notes may have the same words, so --exclude needs an id for each note."


def new_notes(documents: Iterable[Document], earlier: Sequence[str]) -> Iterator[Document]:
    """Those whose id the `earlier` outputs lack, or last had with another text."""
    done, seen, skipped = dict(pair for name in earlier for pair in _done(name)), set[str](), 0
    for document in documents:
        if (key := true_id(document.fields)) is None:
            raise InputError(f"{document.place or 'A note'} has no id. {WHY} Name their column with --id_column.")
        if key in seen:
            raise InputError(f"{document.place}: an earlier note has the id {key!r:.80} too. {WHY} Use --id_column.")
        seen.add(key)
        if done.get(key) == _digest(document.text):
            skipped += 1
        else:
            yield document
    logger.info("%d of %d notes were done before, and are left out.", skipped, len(seen))


def _done(name: str) -> Iterator[tuple[str, bytes]]:
    """The id and a hash of the text of each note that has been read, whether or not it has entities."""
    for path in list_files(name, reading := Reading())[1]:
        if has_suffix(path.name, ".xlsx", ".parquet") or not is_json(source := Source.open_path(path, reading)):
            raise InputError(f"{path} is not JSON Lines. Only those outputs have every note, with or without entities.")
        records = json_records(source, streamed=True)
        for place, record in records.objects():
            with records.at(place):
                text = read_text(record, "text", others_would_do=False)
                if "entities" not in record:
                    raise InputError('the record has no "entities". --exclude takes outputs of predict and label.')
                if (key := true_id(record)) is None:
                    raise InputError(f"the note has no id. {WHY} Make that output again, with --id_column.")
            if record["entities"] is not None:
                yield key, _digest(text)


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
