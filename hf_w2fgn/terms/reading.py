"""A term list: a table with the columns `term`, and `type`, `code` and `name` where they apply, or plain lines."""

import hashlib
import json
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..corpus.opening.records import Record, Records
from ..corpus.opening.source import Place
from ..corpus.reading import Reading
from .folding import fold
from .opening import COLUMNS, NAME_THE_COLUMNS, SEPARATORS, open_list, read_columns
from .vocabularies import Vocabulary

logger = logging.getLogger(__name__)

LONGEST_TERM = 10_000  # characters

_SPELLINGS = {"lower", "text", "orth"}  # the attributes by which a token of a spaCy pattern is just a word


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


def read_terms(
    path: str | os.PathLike[str], type: str | None = None, *, encoding: str | None = None, columns: Any = None
) -> TermList:
    """`type` is that of each term that has none in the file. `columns` give the header or position of each part."""
    if type is not None and not (isinstance(type, str) and type.strip()):
        raise InputError(f"The type of the terms must be a name, such as Drug, not {type!r:.80}.")
    reading, columns = Reading(encoding=encoding), {} if columns is None else read_columns(columns)
    try:
        records, vocabulary = open_list(Path(path), reading, columns)
        found = _read_rows(records, vocabulary, type)
    except InputError as error:  # the fixes that it names are for a file of texts
        fix = f"{NAME_THE_COLUMNS} A list of terms alone may be a .txt file."
        message = re.sub("It must be the header. Name the column of texts.*", fix, str(error))
        raise InputError(message.replace("--encoding", "--term_encoding")) from None
    reading.report(str(path))
    if not found:
        raise InputError(f"{path} has no terms.")
    for part, column in columns.items():
        if not any(getattr(found, f"{part}s")):
            raise InputError(f'{path} has no column "{column}", or it is empty. {NAME_THE_COLUMNS}')
    if not (vocabulary.has_header or vocabulary.title):
        logger.info("%s is read with no header, so its first term is %r.", path, found.terms[0])
    return found


def _read_rows(records: Records, vocabulary: Vocabulary, type: str | None) -> TermList:
    found, names = TermList(source=records.name, unit=records.unit), dict[str, str]()
    rows = list(_current_rows(records, vocabulary, names))
    outranked = {row.term.casefold() for row in rows if not row.is_standard}
    outranked.intersection_update(row.term.casefold() for row in rows if outranked and row.is_standard)
    for row in rows:
        if row.is_standard or row.term.casefold() not in outranked:
            found.places.append(row.place)
            found.terms.append(row.term)
            found.types.append(row.type or type)
            found.codes.append(row.code or None)
            found.names.append(row.name or names.get(row.code))
    found.types = _spelt_alike(found.types)
    return found


class _Row(NamedTuple):
    place: Place
    term: str
    type: str
    code: str
    name: str
    is_standard: bool


def _current_rows(records: Records, vocabulary: Vocabulary, names: dict[str, str]) -> Iterator[_Row]:
    """`names` gets the term of each row that the vocabulary marks as its code's name."""
    keys_of, unused = cache(partial(_keys, vocabulary.columns)), dict[str, None]()

    def read(record: Record) -> tuple[str, str, str, str, bool] | None:
        keys = keys_of(tuple(record))
        term, label, code, name = (_read_cell(record.get(key)) if key else "" for key in keys)
        if len(term) > LONGEST_TERM:
            raise InputError(f"the term has more than {LONGEST_TERM:,} characters. Give each term a row of its own.")
        if not vocabulary.title:
            _check_quotes(record)
            unused.update((key, None) for key in record if key not in keys and record[key] not in ("", None))
            if not term:
                raise InputError("the term is empty. Fill it in, or remove the row.")
            return term, sys.intern(label), code, name, True
        row = {key.lower(): cell for key, cell in record.items()}
        try:
            if vocabulary.is_retired(row) or not term:
                return None
            if vocabulary.is_name(row):
                names.setdefault(code, term)
        except KeyError:
            raise InputError(f"the row has too few columns for {vocabulary.title}.") from None
        return term, sys.intern(label), code, name, vocabulary.is_standard(row)

    for place, cells in records.each(records.objects(), read):
        if cells is None:
            records.reading.ignore("retired or empty rows")
        else:
            yield _Row(place, *cells)
    if unused and vocabulary.has_header:
        logger.warning("%s: the columns %s are not used. --term_columns names them.", records.name, list(unused)[:20])


def _spelt_alike(types: list[str | None]) -> list[str | None]:
    """`Drug` and `drug` are one type, with the commoner spelling."""
    first: dict[str, str] = {}
    usual = {name: name and first.setdefault(fold(name), name) for name, _ in Counter(types).most_common()}
    return [usual[name] for name in types]


def _keys(columns: Mapping[str, str], header: tuple[str, ...]) -> list[str | None]:
    """The header's name for each of the COLUMNS."""
    names = {name.strip().lower(): name for name in header}
    if len(names) < len(header):
        raise InputError(f"two of the columns {list(header)!s:.200} differ only in letter case. Rename one.")
    # A cell of Excel that has no header is named by its position.
    names |= {str(number): names.get(f"column_{number}", name) for number, name in enumerate(header, 1)}
    given = {part: names.get(column) for part, column in columns.items()}
    keys = {part: names[part] for part in COLUMNS if part in names and names[part] not in given.values()} | given
    if not keys.get("term"):
        wanted = columns.get("term", "term")
        raise InputError(f'there is no column "{wanted}", only {list(header)!s:.200}. {NAME_THE_COLUMNS}')
    return list(map(keys.get, COLUMNS))


def _check_quotes(record: Record) -> None:
    """A quote at the start of a cell, and another that ends a cell below it, hide the rows between them."""
    for cell in record.values():
        if isinstance(cell, str) and "\n" in cell and len(record) > 1:
            for separator in SEPARATORS:
                lines = filter(str.strip, separator.join(map(str, record.values())).splitlines())
                if {line.count(separator) for line in lines} == {len(record) - 1} and separator in cell:
                    raise InputError(
                        f"the quote before {cell.splitlines()[0].partition(separator)[0]!r:.80} makes one cell of the "
                        "rows below it. Remove it or, if it is part of the term, double it and quote the cell."
                    )


def _read_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.replace("\0", "").split())
    if isinstance(cell, list) and cell and all(map(_is_word_token, cell)):
        return " ".join(word for token in cell for word in token.values())
    if isinstance(cell, list | dict):
        raise InputError(
            f"a cell holds {cell!r:.80}. Give each term a row of its own, with plain words in each column."
        )
    # pandas stores whole numbers as floats, and a missing one as NaN.
    return "" if cell is None or cell != cell else str(cell).removesuffix(".0")


def _is_word_token(token: Any) -> bool:
    pairs = list(token.items()) if isinstance(token, dict) else []
    return len(pairs) == 1 and pairs[0][0].lower() in _SPELLINGS and isinstance(pairs[0][1], str)
