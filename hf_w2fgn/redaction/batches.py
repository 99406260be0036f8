"""Redacting in Spark, Ray Data and `datasets`."""

import os
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core.documents import plain
from ..core.errors import InputError
from ..jobs.arrow import worker_device
from ..jobs.batch_tagger import BatchFunction, Model
from ..runtime.model_files import model_digest
from .redactor import Columns, Redactor, read_given
from .replacing import Replacement
from .withholding import Withholder


def redact_batches(
    model: str | os.PathLike[str] | None = None,
    *,
    text_column: str = "text",
    known: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    input_schema: Any = None,
    show_originals: bool = False,
    **options: Any,
) -> "BatchRedactor":
    """A picklable function from Arrow batches to those of their redacted `text`. Its `schema` is that of its output.

    The columns to `keep` become strings, unless you give the `input_schema`. The other options are those of `redact`.
    """
    columns, withholder = Columns(known, keep, text_column), Withholder(is_off=show_originals)
    if columns.keeps_entities:
        raise InputError("Batches cannot keep entities. Use redact for an annotated corpus.")
    # A worker starts in another folder.
    name = None if model is None else str(Path(model).resolve() if Path(model).is_dir() else model)
    # A mistake shows before the job starts, and the list travels with the function.
    on_cpu: dict[str, Any] = {"device": "cpu"} if name else {}
    checked = Redactor(columns, withholder, name, **options | on_cpu)
    options = {option: value for option, value in options.items() if not option.startswith("term")}
    load = partial(_load_in_worker, columns, withholder, name, name and model_digest(name), checked.terms, **options)
    return BatchRedactor(Model(load, uuid.uuid4().hex), columns, text_column, input_schema)


def _load_in_worker(
    columns: Columns, withholder: Withholder, name: str | None, digest: str | None, terms: Any, **options: Any
) -> Redactor:
    options |= {"device": worker_device(options.get("device"))} if name else {}
    redactor = Redactor(columns, withholder, name, terms=terms, **options)
    if name and model_digest(name) != digest:
        raise InputError(
            "On this worker, the model is not what redact_batches read. Give every machine the same files."
        )
    return redactor


class BatchRedactor(BatchFunction):
    """Each row gives one, in order. A missing text stays missing."""

    def __init__(self, model: Model, columns: Columns, text_column: str, input_schema: Any) -> None:
        import pyarrow

        self.model, self.columns, self.text_column = model, columns, text_column
        if input_schema is not None:
            self._check_names(input_schema.names, [text_column, *columns.known, *columns.kept])
        kept = [input_schema.field(name) if input_schema else (name, pyarrow.string()) for name in columns.kept]
        self.schema = pyarrow.schema([*kept, ("text", pyarrow.string())])

    def _convert(self, batch: Any) -> Any:
        import pyarrow

        read, kept = [self.text_column, *self.columns.known], self.columns.kept
        self._check_names(batch.column_names, [*read, *kept])
        rows = [
            (row, read_given(record, row, self.text_column, self.columns))
            for row, record in enumerate(batch.select(read).to_pylist(), 1)
            if plain(record[self.text_column]) is not None
        ]
        texts = {row: Replacement(given.text, found).text for row, given, found in self.model.loaded().run(rows)}
        copies = [batch[name].cast(self.schema.field(name).type) for name in kept]
        return pyarrow.table([*copies, [texts.get(row) for row in range(1, len(batch) + 1)]], schema=self.schema)
