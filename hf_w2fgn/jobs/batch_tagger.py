"""A picklable function from Arrow batches of texts to the table of their entities. Each export carries a copy."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from ..core.documents import Document, plain
from ..core.errors import InputError, are_strings
from ..core.processing_arrays import Preprocessor
from ..core.processing_call import read_call
from ..view.rows.entity_table import ID, Heads, Table, arrow_schema, arrow_table, column_of
from ..view.rows.text_copies import Text, report_left_out

KEPT_MODELS = 4  # a worker may outlive many jobs

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Model:
    """How a worker loads a model. `key` has its options and a hash of its files, so that no cache gives another."""

    load: Callable[[], Any] = field(compare=False)
    key: str

    def loaded(self) -> Any:
        with _LOADING:
            return _loaded(self, os.getpid())


@lru_cache(KEPT_MODELS)
def _loaded(model: Model, process: int) -> Any:
    """A forked process loads its own, since it lacks its parent's threads."""
    return model.load()


@cache
def _report_once(column: str) -> None:
    report_left_out(column, f"For them, join the input on {ID}.")


class BatchFunction(ABC):
    """Of a table or a batch it gives a table, and of an iterable of batches an iterator of them, all in `schema`."""

    def __call__(self, batches: Any) -> Any:
        import pyarrow

        if isinstance(batches, Mapping) or hasattr(batches, "columns"):
            return self._convert(pyarrow.table(dict(batches) if isinstance(batches, Mapping) else batches))
        return (part for batch in batches for part in self(batch).to_batches())

    @abstractmethod
    def _convert(self, batch: Any) -> Any: ...

    @staticmethod
    def _check_names(present: list[str], wanted: Iterable[str]) -> None:
        if missing := [name for name in wanted if name not in present]:
            raise InputError(
                f'The input has no column "{missing[0]}". Its columns are {present}. '
                "Correct text_column, id_column or input_schema."
            )


class BatchTagger(BatchFunction):
    def __init__(
        self,
        model: Model,
        processor: Preprocessor,
        other_types: Sequence[str] = (),
        heads: Heads | None = None,
        *,
        text_column: str = "text",
        id_column: str = "id",
        input_schema: Any = None,
        context: str | None = None,
        **options: Any,
    ) -> None:
        import pyarrow

        read_call(processor, options, other_types=other_types)  # a mistake shows before the job starts
        self.model, self.text_column, self.id_column = model, text_column, id_column
        self.context, self.options = context, options
        columns = Table(context, heads=heads or processor).columns()
        self.columns = {name: kind for name, kind in columns.items() if name != ID}

        if input_schema is None:
            input_schema = pyarrow.schema(dict.fromkeys([text_column, id_column], pyarrow.string()))
        self._check_names(input_schema.names, [text_column, id_column])
        self.copied = {ID: id_column}  # the input's columns, by their names in the table
        for name in input_schema.names:
            if name not in (text_column, id_column):
                self.copied[f"source_{name}" if name in ("id", "text") else column_of(name)] = name
        first, *others = (pyarrow.field(new, input_schema.field(old).type) for new, old in self.copied.items())
        self.schema = pyarrow.schema([first, *arrow_schema(self.columns), *others])

    def _convert(self, batch: Any) -> Any:
        import pyarrow

        self._check_names(batch.column_names, [self.text_column, *self.copied.values()])
        texts = ["" if plain(text) is None else text for text in batch[self.text_column].to_pylist()]
        if not are_strings(texts):
            raise InputError(f'The column "{self.text_column}" holds {batch[self.text_column].type}, not strings.')
        tagger = self.model.loaded()
        table, found = Table(self.context), tagger.tag(texts, tagger.read_options(self.options))
        rows = list(table.rows(map(Document, texts, found), first=0))  # so each has the index of its text for an id
        tagged = arrow_table(table.cells(rows, self.columns), arrow_schema(self.columns))
        indices = [int(row[ID]) for row in rows]
        first, *others = (self._copy(batch, name, texts, indices) for name in self.copied)
        return pyarrow.table([first, *tagged.columns, *others], schema=self.schema)

    def _copy(self, batch: Any, name: str, texts: list[str], indices: list[int]) -> Any:
        """A column of the input, with a cell for each entity, and none that is a copy of the text."""
        import pyarrow

        column = batch[self.copied[name]].cast(self.schema.field(name).type)
        if pyarrow.types.is_primitive(column.type):
            return column.take(pyarrow.array(indices, pyarrow.int64()))
        cells = {index: column[index].as_py() for index in {*indices}}
        if copies := {index for index, cell in cells.items() if name != ID and Text(texts[index]).is_in(cell)}:
            _report_once(self.copied[name])
        kept = [None if index in copies else index for index in indices]
        try:
            return column.take(pyarrow.array(kept, pyarrow.int64()))
        except pyarrow.ArrowNotImplementedError:  # for string_view and binary_view, also inside other types
            return pyarrow.array([None if index is None else cells[index] for index in kept], column.type)
