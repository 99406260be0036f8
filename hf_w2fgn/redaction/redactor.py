"""All the sources of identifiers together, and the records that are safe to write."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.documents import Document, iter_records, read_document
from ..core.errors import InputError, are_strings, check_text
from ..core.text_streams import read_ahead
from ..runtime.term_lists import Terms, load_terms
from ..view.rows.entity_table import as_text
from .identifiers import Identifier, merge, plain_form
from .models import open_model, whole_words
from .names import Listed, find_known, find_repeats
from .patterns import KINDS, find_patterns
from .replacing import Replacement, tag_name
from .withholding import SafeError, Withholder

ROW, ENTITIES = "row", "entities"
LOOK_AHEAD = 32_000  # characters, so that a model's batches are full


class Redacted(NamedTuple):
    row: int  # from 1
    original: Document
    found: list[Identifier]


class Columns:
    """The columns that are `known` to identify, and those to `keep`. Their letter case does not matter."""

    def __init__(self, known: Any = (), keep: Any = (), text_column: str | None = None) -> None:
        self.known, keep = _names("known", known), _names("keep", keep)
        self.keeps_entities, self.kept = ENTITIES in keep, [name for name in keep if name != ENTITIES]
        if {"text", (text_column or "text").casefold()} & {name.casefold() for name in (*self.known, *self.kept)}:
            raise InputError("The column of texts is what gets redacted. Remove it from --keep and --known.")
        self.written = [f"source_{name}" if name == ROW else name for name in self.kept]

    def cells(self, document: Document, names: Sequence[str], row: int) -> list[Any]:
        fields = {str(name).casefold(): value for name, value in document.fields.items()} if names else {}
        if missing := [name for name in names if name.casefold() not in fields]:
            raise SafeError(f'Text {row} has no column "{missing[0]}". Correct --known or --keep.')
        return [document.fields.get(name, fields[name.casefold()]) for name in names]

    def known_values(self, document: Document, row: int) -> list[tuple[str, str]]:
        """Pairs of a column and a value."""
        cells = zip(self.known, self.cells(document, self.known, row), strict=True)
        return [(name, value) for name, cell in cells for value in _values(cell) if value.strip()]

    def record(self, redacted: Redacted) -> dict[str, Any]:
        row, original, found = redacted
        replacement = Replacement(original.text, found)
        kept = dict(zip(self.written, self.cells(original, self.kept, row), strict=True))
        new = replacement.moved(original).to_dict() if self.keeps_entities else {"text": replacement.text}
        return {ROW: row, **kept, **new}


def _names(option: str, names: Any) -> list[str]:
    names = [names] if isinstance(names, str) else names or ()
    if not are_strings(names):
        raise InputError(f"{option} must be a list of names, not {type(names).__name__}.")
    return list(dict.fromkeys(names))


def _values(cell: Any) -> Iterator[str]:
    if isinstance(cell, Mapping | list | tuple):
        yield from (value for item in (cell.values() if isinstance(cell, Mapping) else cell) for value in _values(item))
    elif cell is not None:  # pandas makes floats of a column of numbers that has a blank
        yield as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def check_sources(has_names: bool, patterns_only: bool) -> None:
    if has_names and patterns_only:
        raise InputError("--patterns_only cannot go with --model, --terms or --known. Remove it to use them all.")
    if not (has_names or patterns_only):
        raise InputError(
            "Nothing here would find names. Give --model, --known or --terms. To remove only numbers, dates and "
            "web addresses, and leave every name, pass --patterns_only."
        )


class Redactor:
    """`counts` has what it has found, by kind. `unknown` counts the texts whose known cells are all blank."""

    def __init__(
        self,
        columns: Columns,
        withholder: Withholder,
        model: Any = None,
        *,
        terms: Any = None,
        patterns_only: bool = False,
        exclude_types: Sequence[str] | None = None,
        threshold: float | None = None,
        device: Any = None,
        **term_options: Any,
    ) -> None:
        check_sources(model is not None or terms is not None or bool(columns.known), patterns_only)
        if model is None and (threshold is not None or device is not None):
            raise InputError("--threshold and --device need --model.")
        self.columns, self._withholder = columns, withholder
        self.terms = _open_terms(terms, withholder, **term_options)
        self._listed = None if self.terms is None else Listed(self.terms.rows)
        self._model = None if model is None else open_model(model, threshold, device=device)
        sources = [source.kinds for source in (self._listed, self._model) if source]
        names = {tag_name(kind) for kinds in (columns.known, *sources) for kind in kinds}
        self._excluded = {*map(tag_name, _names("exclude_types", exclude_types))}
        if unknown := self._excluded - names - {*KINDS}:
            raise InputError(f"No source finds {min(unknown)}. The kinds are {', '.join(sorted({*names, *KINDS}))}.")
        check_sources(bool(names - self._excluded), patterns_only)
        self.counts, self.unknown = Counter[str](), 0

    def run(self, rows: Iterable[tuple[int, Document]]) -> Iterator[Redacted]:
        """Each document comes with its row's number."""
        for chunk in read_ahead(rows, LOOK_AHEAD if self._model else 1, lambda row: len(row[1].text)):
            with self._withholder.guard(f"The model failed on texts {chunk[0][0]} to {chunk[-1][0]}"):
                texts = [document.text for _, document in chunk]
                by_model = list(self._model.find(texts)) if self._model else [[] for _ in texts]
            for (row, document), of_model in zip(chunk, by_model, strict=True):
                with self._withholder.guard(f"Text {row} cannot be redacted"):
                    found = self._find(document.text, self.columns.known_values(document, row), of_model)
                self.counts.update(tag_name(identifier.kind) for identifier in found)
                yield Redacted(row, document, found)

    def _find(self, text: str, known: list[tuple[str, str]], of_model: list[Identifier]) -> list[Identifier]:
        plain = plain_form(text)
        self.unknown += bool(self.columns.known and not known)
        given = [*(find_known(text, plain, known) if known else ()), *(self._listed.find(text) if self._listed else ())]
        found = self._wanted([*find_patterns(plain), *whole_words(text, of_model)])
        return merge([*self._wanted(given), *found, *find_repeats(text, found)])

    def _wanted(self, found: list[Identifier]) -> list[Identifier]:
        return [one for one in found if tag_name(one.kind) not in self._excluded] if self._excluded else found


def _open_terms(
    terms: Any,
    withholder: Withholder,
    term_type: str | None = None,
    term_encoding: str | None = None,
    term_columns: Any = None,
) -> Terms | None:
    if not isinstance(terms, str | os.PathLike):
        if term_type or term_encoding or term_columns:
            raise InputError("--term_type, --term_encoding and --term_columns need the file of --terms.")
        if not isinstance(terms, Terms | None):
            raise InputError(f"terms must be a file's path or what load_terms gives, not {type(terms).__name__}.")
        return terms
    with withholder.guard(f"{terms} cannot be read"):
        return load_terms(terms, type=term_type, encoding=term_encoding, columns=term_columns)


def redact(
    texts: Any,
    model: Any = None,
    *,
    known: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    text_column: str = "text",
    show_originals: bool = False,
    **options: Any,
) -> Any:
    """Replace each identifier by a numbered tag. A text gives a text, and a record one with `row` and `text`.

    Several of either, a DataFrame or a data set give a list. An iterator gives a lazy iterator.

    Args:
        model: A folder, a Hub id or a pipeline, of ours or of any token classifier.
        known: Columns that hold each record's own identifiers, such as its name.
        keep: Columns to pass on as they are. "entities" moves the annotations to the new text.
        show_originals: Let an error quote the input.
        options: `terms` and its options, `patterns_only`, `exclude_types`, `threshold` and `device`.
    """
    columns, withholder = Columns(known, keep, text_column), Withholder(is_off=show_originals)
    redactor, is_single = Redactor(columns, withholder, model, **options), isinstance(texts, str | Mapping)
    bare: set[int] = set()  # the rows that were given as texts

    def read(row: int, given: Any) -> tuple[int, Document]:
        if isinstance(given, str):
            bare.add(row)
        with withholder.guard(f"Text {row} cannot be read"):
            return row, read_given({text_column: given} if row in bare else given, row, text_column, columns)

    def result(redacted: Redacted) -> Any:
        record, is_bare = columns.record(redacted), redacted.row in bare
        bare.discard(redacted.row)
        return record["text"] if is_bare else record

    rows = (read(*numbered) for numbered in enumerate([texts] if is_single else iter_records(texts), 1))
    results = map(result, redactor.run(rows))
    return next(results) if is_single else results if isinstance(texts, Iterator) else list(results)


def read_given(record: Any, row: int, text_column: str, columns: Columns) -> Document:
    if not isinstance(record, Mapping) or not isinstance(record.get(text_column), str):
        raise SafeError(f'Text {row} must be a string, or a record with one in "{text_column}". Fill a blank with "".')
    entities = record.get(ENTITIES) if columns.keeps_entities else None
    return read_document({**record, "text": check_text(record[text_column]), ENTITIES: entities})
