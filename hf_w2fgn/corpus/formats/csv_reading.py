"""CSV and TSV files with a header: texts to tag, or a corpus with a row for each text or for each entity."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from ...core.errors import InputError
from ..records import Record
from ..source import Source
from .csv_writing import ATTRIBUTE_PREFIX, CSV_COLUMNS, TEXT_COLUMN
from .marks import holds_marks
from .spans import TEXT_FIELDS
from .tags import is_tag

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:(?:{_STRING}|-?[0-9]+)(?:\s+|(?=\])))++\]")  # printed with no commas
_GUARDED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")  # the apostrophe that keeps a spreadsheet from running a cell
_TITLE_LINES = 5


def csv_records(source: Source, rest: Iterable[Source], column: str | None = None) -> Iterator[tuple[str, Record]]:
    """Yield each row's line and its cells by name. The header must name `column`, if one is given."""
    csv.field_size_limit(2**31 - 1)
    above, delimiter, header = _find_header(source, column)
    names = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise InputError(f"{source.name}: the header names a column twice: {header}. Rename one.")
    source.reading.ignore("lines above the header", sum(bool(line.strip(" \t,;")) for line in source.lines()[:above]))

    lines = (line for block in chain([source], rest) for line in io.StringIO(block.text, newline=""))
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(source.text) else csv.QUOTE_MINIMAL
    reader = csv.reader(islice(lines, above + 1, None), delimiter=delimiter, strict=True, quoting=quoting)
    line = above + 2
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                if len(row) != len(names):
                    raise csv.Error(f"the row has {len(row)} cells and the header {len(names)}")
                yield str(line), dict(zip(names, row, strict=True))
            line = above + reader.line_num + 2
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {line}: {error}. Quote a cell that holds the delimiter, and double its own quotes."
        ) from None


def _find_header(source: Source, column: str | None) -> tuple[int, str, list[str]]:
    """The number of lines above it, its delimiter and its names. Only titles, of one cell each, may stand above it."""
    filled = list(islice(((n, line) for n, line in enumerate(source.lines()) if line.strip(" \t,;")), _TITLE_LINES))
    for number, line in filled:
        widest = 0
        for delimiter in sorted(",\t;", key=line.count, reverse=True):
            header = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if column is not None and column not in header:
                header = [column if name.casefold() == column.casefold() else name for name in header]
            cells = sum(map(bool, header))
            if (cells > 1 or (column and number == filled[0][0])) and column in (None, *header):
                return number, delimiter, header
            widest = max(widest, cells)
        if widest > 1 and not re.search(r"[,;] ", line):
            break
    first = filled[0][1] if filled else ""
    problem = f'has no column "{column}"' if column else "does not name several columns"
    raise InputError(
        f"{source.name}: the first row, {first!r:.100}, {problem}. It must be the header. Name the column of texts "
        "with --text_column or, for one text on each line, pass --format text."
    )


def _has_bare_quotes(text: str) -> bool:
    """Many TSV files quote nothing, so that a quote at the start of a cell is part of the text."""
    quoted = re.compile(r'"(?:[^"]|"")*+(?:"(?=[\t\r\n]|\Z)|(?P<open>\Z))')
    end = 0
    for start in re.finditer(r'(?<![^\t\r\n])"', text):
        if start.start() >= end:
            if (cell := quoted.match(text, start.start())) is None or (cell["open"] is not None and "\t" in cell[0]):
                return True
            end = cell.end()
    return False


def looks_like_csv(source: Source) -> bool:
    """Whether a header names a column that holds lists, or the columns of an entity and not of a tagged token."""
    rows = []
    with suppress(InputError):
        for _, row in islice(csv_records(source.head(), ()), 100):
            rows.append(row)
    if any(_holds_lists(rows, name) for row in rows[:1] for name in row):
        return True
    return _has_entity_rows(rows) and not any(all(is_tag(row[name]) for row in rows) for name in rows[0])


def _holds_lists(rows: Sequence[Record], name: str) -> bool:
    cells = list(islice((row[name] for row in rows if isinstance(row.get(name), str) and row[name].strip()), 20))
    return 2 * sum(isinstance(_decode(cell), list | dict) for cell in cells) > len(cells)


def csv_source(source: Source) -> Source:
    return gather_entities(decode_cells(source._replace(text="", rows=list(csv_records(source, ())))))


def decode_cells(source: Source) -> Source:
    """In a column of lists that are written as JSON or as Python prints them, turn the cells into lists."""
    rows = [row for _, row in source.rows or () if isinstance(row, dict)]
    for name in [name for row in rows[:1] for name in row if _holds_lists(rows, name)]:
        for row in rows:
            row[name] = _decode(row[name]) if str(row.get(name) or "").strip() else None
    return source


def _decode(cell: Any) -> Any:
    """A cell that is no list comes back as it is."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{"):
        return cell
    text = cell.strip()
    if _NUMPY_ARRAY.fullmatch(text):
        text = f"[{','.join(re.findall(rf'{_STRING}|-?[0-9]+', text))}]"
    parsers: list[Callable[[str], Any]] = [json.loads, lambda text: json.loads(json.dumps(ast.literal_eval(text)))]
    for parse in parsers:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return parse(text)
    return cell


def _has_entity_rows(rows: Sequence[Any]) -> bool:
    if not rows or not isinstance(rows[0], dict) or any(isinstance(cell, list | dict) for cell in rows[0].values()):
        return False
    return {*CSV_COLUMNS} <= rows[0].keys() or any(holds_marks([row]) for row in rows[:100] if isinstance(row, dict))


def gather_entities(source: Source) -> Source:
    """If each row is an entity or a fragment with its document's text, make one record of each document."""
    rows = source.rows or ()
    if not _has_entity_rows([row for _, row in rows[:100]]):
        return source
    if {*CSV_COLUMNS} <= rows[0][1].keys():
        return source._replace(rows=list(_gather_fragments(source)))
    names = {str(name).lower(): name for name in rows[0][1]}
    wanted = [source.reading.text_column] if source.reading.text_column else [TEXT_COLUMN, *TEXT_FIELDS[1:], "text"]
    if (column := next((names[name.lower()] for name in wanted if name.lower() in names), None)) is None:
        raise InputError(f"{source.name} has a row for each entity. Name the column of texts with --text_column.")
    key = next((names[name] for name in ("document_id", "doc_id", "id") if name in names), None)
    ids = [row.get(key) for _, row in rows]
    if len(set(map(str, ids))) == len(ids):  # they number the entities, or each document has one
        key = None
    documents: dict[Any, tuple[Any, Record]] = {}
    for place, row in rows:
        own = {column: row.pop(column, None)} | ({"id": row.pop(key, None)} if key else {})
        _, record = documents.setdefault(repr(own), (place, own | {"entities": []}))
        entity = {
            name: cell.strip() if isinstance(cell, str) else cell
            for name, cell in row.items()
            if cell not in ("", None)
        }
        is_empty = not any(
            re.search("^(char.?)?(start|begin|end|offset|from|to$|length)", str(name), re.IGNORECASE) for name in entity
        )
        record["entities"] += [] if is_empty else [entity]
    for _, record in documents.values():
        record[source.reading.text_column or "text"] = record.pop(column)
    return source._replace(rows=list(documents.values()))


def _gather_fragments(source: Source) -> Iterator[tuple[Any, Record]]:
    """Read back what `csv_lines` wrote."""
    rows = source.rows or ()
    if TEXT_COLUMN not in rows[0][1]:
        raise InputError(f"{source.name} lists entities without their documents' texts. Write it with --with_text.")
    documents: list[tuple[Any, Record]] = []
    for place, given in rows:
        row = {name: _GUARDED.sub("", cell) if isinstance(cell, str) else cell for name, cell in given.items()}
        name, number, fragment, label, start, end, _, score = (row.pop(column) for column in CSV_COLUMNS)
        text = row.pop(TEXT_COLUMN)
        values = {key: row.pop(key) for key in list(row) if key.startswith(ATTRIBUTE_PREFIX)}
        with source.at(place):
            try:
                if not documents or not label or (float(number), float(fragment)) == (1, 1):
                    documents.append((place, {"id": name, **row, "text": text or "", "entities": []}))
                if not label:
                    continue
                entities = documents[-1][1]["entities"]
                if name != documents[-1][1]["id"] or float(number) != len(entities) + (float(fragment) == 1):
                    raise InputError("the rows are not in the order in which they were written. Sort them again.")
                if float(fragment) == 1:
                    flags = {"true": True, "false": False, "": None}
                    attributes = {
                        key.removeprefix(ATTRIBUTE_PREFIX): flags.get(str(value).lower(), value)
                        for key, value in values.items()
                    }
                    entities.append({"entity_group": label, "spans": [], "attributes": attributes})
                    entities[-1]["score"] = None if score in ("", None) else float(score)
                entities[-1]["spans"].append([float(start), float(end)])
            except InputError:
                raise
            except (ValueError, TypeError, IndexError):
                raise InputError("the row needs numbers for its entity, fragment, start and end.") from None
    yield from documents
