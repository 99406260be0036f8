"""A term list: a table with the columns `term`, and `type`, `code` and `name` where they apply, or plain lines."""

import hashlib
import json
import os
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..corpus.opening.excel_sheets import SUFFIXES
from ..corpus.opening.listing import has_suffix
from ..corpus.opening.records import Record, Records
from ..corpus.opening.source import Place, Source
from ..corpus.opening.tables import table_records
from ..corpus.reading import Reading
from .folding import fold

COLUMNS = ("term", "type", "code", "name")
LONGEST_TERM = 10_000  # characters

_TABLES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", *SUFFIXES)
_HEADER = re.compile(r'(?i)(?:^|[\t,;])[ "]*term[ "]*(?:$|[\t,;])')
_NEEDS_A_HEADER = (
    'Name its columns "term" and "type" in a row above the terms. A list of terms alone may be a .txt file.'
)


@dataclass
class TermList:
    """Parallel lists, with an item for each row. A term may come again, under any type or code."""

    terms: list[str] = field(default_factory=list)
    types: list[str | None] = field(default_factory=list)
    codes: list[str | None] = field(default_factory=list)
    names: list[str | None] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    source: str = "The term list"
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.terms)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row] if self.places else row + 1}"

    def where(self, row: int) -> str:
        """Such as `terms.csv, line 7`, for a message."""
        return f"{self.source}, {self.place(row)}"

    def has_rows_of(self, other: "TermList") -> bool:
        """Whatever files they were in. A row that has no type in the `other` may have been given one here."""
        same_types = all(
            theirs is None or fold(theirs) == fold(ours or "")
            for ours, theirs in zip(self.types, other.types, strict=False)
        )
        return (self.terms, self.codes, self.names) == (other.terms, other.codes, other.names) and same_types

    def digest(self) -> str:
        """A hash of the rows, whatever file they were in."""
        digest = hashlib.sha256()
        for column in (self.terms, self.types, self.codes, self.names):
            digest.update(json.dumps(column).encode())
        return digest.hexdigest()


def read_terms(path: str | os.PathLike[str], type: str | None = None, *, encoding: str | None = None) -> TermList:
    """`type` is that of each term that has none in the file."""
    if type is not None and not (isinstance(type, str) and type.strip()):
        raise InputError(f"The type of the terms must be a name, such as Drug, not {type!r:.80}.")
    reading = Reading(encoding=encoding)
    try:
        found = _read_rows(_open(Path(path), reading), type)
    except InputError as error:  # the fixes that it names are for a file of texts
        message = re.sub("Name the column of texts.*", _NEEDS_A_HEADER, str(error))
        raise InputError(message.replace("--encoding", "--term_encoding")) from None
    reading.report(str(path))
    if not found:
        raise InputError(f"{path} has no terms.")
    return found


def _open(path: Path, reading: Reading) -> Records:
    if has_suffix(path.name, *_TABLES):
        return table_records(path, reading, "term")
    lines = [(number, line) for number, line in enumerate(Source.from_path(path, reading).lines(), 1) if line.strip()]
    if lines and _HEADER.search(lines[0][1]):
        return table_records(path, reading, "term")
    if number := next((number for number, line in lines if "\t" in line.strip()), None):
        raise InputError(f"{path}, line {number}: a tab shows that this is a table. {_NEEDS_A_HEADER}")
    return Records(str(path), reading, [], ((number, {"term": line}) for number, line in lines))


def _read_rows(records: Records, type: str | None) -> TermList:
    found = TermList(source=records.name, unit=records.unit)
    for place, (term, label, code, name) in records.each(records.objects(), _read_row):
        found.places.append(place)
        found.terms.append(term)
        found.types.append(sys.intern(label) if label else type)
        found.codes.append(code or None)
        found.names.append(name or None)
    found.types = _spelt_alike(found.types)
    return found


def _spelt_alike(types: list[str | None]) -> list[str | None]:
    """`Drug` and `drug` are one type, with the commoner spelling."""
    first: dict[str, str] = {}
    usual = {name: name and first.setdefault(fold(name), name) for name, _ in Counter(types).most_common()}
    return [usual[name] for name in types]


def _read_row(row: Record) -> list[str]:
    cells = {name.strip().lower(): cell for name, cell in row.items()}
    if "term" not in cells:
        raise InputError(f'there is no column "term", only {list(row)!s:.200}. Rename one.')
    texts = [_read_cell(cells.get(name)) for name in COLUMNS]
    if not texts[0]:
        raise InputError("the term is empty. Fill it in, or remove the row.")
    if len(texts[0]) > LONGEST_TERM:
        raise InputError(f"the term has more than {LONGEST_TERM:,} characters. Give each term a row of its own.")
    return texts


def _read_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.replace("\0", "").split())
    if isinstance(cell, list | dict):
        raise InputError(f"a cell holds {cell!r:.80}. Give each term a row of its own, with one value in each column.")
    # pandas stores whole numbers as floats, and a missing one as NaN.
    return "" if cell is None or cell != cell else str(cell).removesuffix(".0")
