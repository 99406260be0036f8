"""A term list: a table with the columns `term`, and `type`, `code` and `name` where they apply, or plain lines."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import InputError
from ..corpus.opening.csv_records import csv_records
from ..corpus.opening.source import Place, Source, file_blocks
from ..corpus.reading import Reading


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

    def where(self, row: int) -> str:
        """Such as `terms.csv, line 7`, for a message."""
        return f"{self.source}, {self.unit} {self.places[row] if self.places else row + 1}"


def read_terms(path: str | os.PathLike[str], type: str | None = None, *, encoding: str | None = None) -> TermList:
    """`type` is that of each term that has none in the file."""
    reading = Reading(encoding=encoding)
    source = Source.open(str(path), file_blocks(Path(path), reading), reading)
    rows: Iterator[tuple[Place, dict[str, str]]]
    if source.has_suffix(".csv", ".tsv"):
        rows = iter(csv_records(source, "term").rest)
    else:
        rows = ((n, {"term": line}) for n, line in enumerate(source.whole().lines(), 1) if line.strip())
    found = TermList(source=str(path))
    for place, row in rows:
        found.places.append(place)
        found.terms.append(row["term"].strip())
        label = row.get("type", "").strip() or type
        found.types.append(label and sys.intern(label))
        found.codes.append(row.get("code", "").strip() or None)
        found.names.append(row.get("name", "").strip() or None)
        if not found.terms[-1]:
            raise InputError(f"{found.where(-1)}: the term is empty. Fill it in, or remove the row.")
    return found
