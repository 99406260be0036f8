"""The table of entities as a pandas DataFrame."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.documents import read_documents
from ..view.rows.entity_table import Table, arrow_schema, arrow_table


def to_dataframe(documents: Iterable[Mapping[str, Any]], context: str | None = None, *, with_text: bool = False) -> Any:
    """A row for each entity of the documents, which each have `text` and `entities`.

    `context="sentence"` adds each entity's sentence. `with_text` adds the texts, so that `load_corpus` can read it.
    """
    table = Table(context, with_text)
    rows = list(table.rows(read_documents(documents)))
    columns = table.columns()
    arrow = arrow_table(table.cells(rows, columns), arrow_schema(columns))
    frame = arrow.to_pandas()
    for name, kind in columns.items():
        if kind is int and arrow[name].null_count:  # as floats, long numbers would be rounded
            frame[name] = arrow[name].to_pandas(integer_object_nulls=True).astype("Int64")
    return frame
