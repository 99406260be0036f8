"""Any of our outputs as a stream of mentions, each a row of the table of entities."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..core.documents import CUED, Document, iter_records, plain, read_documents, true_id
from ..core.errors import InputError
from ..corpus.formats.folders import partition_columns, without_bookkeeping
from ..corpus.formats.fragments import KNOWN_BY
from ..corpus.loading import is_streamed, read_every_document, stream_jsonl
from ..corpus.opening.listing import has_suffix, list_files
from ..corpus.opening.tables import table_records
from ..corpus.reading import Reading
from ..corpus.renaming import TypeChanges
from ..cues.applying import choose_cues
from ..view.rows.entity_table import ATTRIBUTE, FIELD, ID, TEXT, Row, column_of, entity_cells
from ..view.tables import unguarded

logger = logging.getLogger(__name__)

Mention = tuple[Any, Row]  # what tells its document from all others, and its cells

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_FOR_NIGHTS = "Of several inputs, the latest version of each note is counted, so"


class Mentions:
    """`known` are the attributes that the input decides, and `columns` all that it has. Both grow as it is read."""

    def __init__(self, inputs: Sequence[Any], cues: Any, reading: Reading) -> None:
        """An input is a path, a corpus, or a table of entities. Later ones hold later versions of notes."""
        self.known, self.columns = set[str](), set[str]()
        self._inputs, self._cues, self._reading = inputs, choose_cues(cues, by_default=True), reading
        self._asks_for_cues = bool(cues)

    def __iter__(self) -> Iterator[Mention]:
        origins = [origin for given in self._inputs for origin in self._origins(given)]
        later: set[str] = set()  # the ids of the inputs that have been read
        for number, origin in reversed(list(enumerate(origins))):
            documents, rows = self._open(origin)
            if rows is not None and origins[1:]:
                raise InputError(f"{_FOR_NIGHTS} each must list all its notes, and no table does. Write JSON Lines.")
            if rows is not None:
                yield from ((row[ID], row) for row in rows)
            else:
                latest = _latest(documents, later) if origins[1:] else documents
                yield from self._of_documents(number, self._cues.apply(latest) if self._cues else latest)

    def _origins(self, given: Any) -> list[Any]:
        """A folder or a pattern of JSON Lines files gives each file."""
        if not isinstance(given, str | os.PathLike) or given == "-":
            return [given]
        files = list_files(os.fspath(given), Reading())[1]
        return list(map(str, files)) if all(has_suffix(file.name, ".jsonl") for file in files) else [os.fspath(given)]

    def _open(self, origin: Any) -> tuple[Iterable[Document], Iterable[Row] | None]:
        reading = self._reading
        if not isinstance(origin, str):
            records = iter(iter_records(origin))
            first = [record for record in [next(records, None)] if record is not None]
            if first and isinstance(first[0], dict) and {*KNOWN_BY} <= first[0].keys():
                rows = ({name: plain(cell) for name, cell in row.items()} for row in chain(first, records))
                return (), self._checked("The table", first[0], rows)
            return read_documents(chain(first, records)), None
        if is_streamed(origin, reading):
            return stream_jsonl(origin, reading), None
        root, files = list_files(origin, reading)
        files = without_bookkeeping(files, root, reading)  # type: ignore[assignment]
        if reading.format in (None, "csv") and files and all(has_suffix(file.name, *_TABLES) for file in files):
            rows = (row for file in files for row in self._table_rows(file, root))
            header = next(rows, None) or dict.fromkeys([*KNOWN_BY, *(ATTRIBUTE + name for name in CUED)])
            if {*KNOWN_BY} <= header.keys() and not (TEXT in header and self._needs_text(header)):
                return (), self._checked(origin, header, chain([header], rows))
        return read_every_document(origin, reading), None

    def _table_rows(self, file: Path, root: Path) -> Iterator[Row]:
        records, partitions = table_records(file, self._reading), partition_columns(file, root)
        renamed = {name: name.lower() for name in records.first() if ID not in records.first()}
        guarded = has_suffix(file.name, ".csv", ".tsv")
        for _, row in chain(records.head, records.rest):
            if renamed or (guarded and "'" in "".join(row.values())):
                row = {renamed.get(name, name): unguarded(cell) if guarded else cell for name, cell in row.items()}
            yield row | partitions if partitions else row

    def _needs_text(self, header: Row) -> bool:
        return self._asks_for_cues or bool(self._cues and any(ATTRIBUTE + name not in header for name in CUED))

    def _checked(self, name: str, header: Row, rows: Iterable[Row]) -> Iterator[Row]:
        if self._needs_text(header):
            raise InputError(
                f"{name} has no texts for cues to read, so count cannot tell 'no rash' from 'rash'. Count the JSON "
                "Lines output, or make the table again with --cues. --no_cues goes by the attributes that it has."
            )
        self.known |= {name for name in CUED if ATTRIBUTE + name in header}
        self.columns |= header.keys()
        changes = TypeChanges(self._reading)
        for row in rows:
            if (label := row.get("entity_group")) and changes.keeps(label):
                yield row | {"entity_group": changes.name(label)} if changes.renamed else row

    def _of_documents(self, number: int, documents: Iterable[Document]) -> Iterator[Mention]:
        unread = 0
        for position, document in enumerate(documents, 1):
            unread += not document.annotated
            self.known.update(document.judged_attributes, document.cued_attributes)
            shared = {column_of(name): value for name, value in document.fields.items()}
            shared[ID] = position if document.id is None else document.id
            self.columns.update(shared)
            for entity in document.entities:
                row = shared | entity_cells(entity) | {FIELD + name: value for name, value in entity.fields.items()}
                self.known.update(entity.attributes)
                self.columns.update(row)
                yield (number, position), row
        if unread and unread == position:
            raise InputError("Nobody has looked for entities in these texts. Run w2fgn label or w2fgn predict first.")
        if unread:
            logger.warning("%d texts are not counted, because nobody has looked for their entities.", unread)


def _latest(documents: Iterable[Document], later: set[str]) -> Iterator[Document]:
    """Those that no `later` input has. Their ids then join that set."""
    ids = set[str]()
    for document in documents:
        if (key := true_id(document.fields)) is None or key in ids:
            problem = "has no id" if key is None else f"has the id {key!r:.80} again"
            raise InputError(
                f"{document.place or 'A note'} {problem}. {_FOR_NIGHTS} each note needs an id of its own. To count "
                "every record, join the files into one."
            )
        if document.annotated:
            ids.add(key)
        if key not in later:
            yield document
    later |= ids
