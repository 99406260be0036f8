"""A corpus as a `datasets.Dataset`."""

import json
from typing import Any

from datasets import Dataset, Features, Json, List, Value

from .loading import read_corpus
from .reading import Reading

_SPANS = List(List(Value("int64")))
FEATURES = Features(
    text=Value("string"),
    entities=List(
        {
            "entity_group": Value("string"),
            "score": Value("float64"),
            "word": Value("string"),
            "start": Value("int64"),
            "end": Value("int64"),
            "spans": _SPANS,
        }
    ),
    words=_SPANS,
)

_PLAIN_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}


def load_corpus(path: Any, format: str | None = None, **options: Any) -> Dataset:
    """Read a file, a folder, a pattern, or a `datasets` data set: the object, its folder, or its name with a `split`.

    The columns are `text`, `entities`, `words` and any other fields of its records. `options` are those of `Reading`.
    """
    records = read_corpus(path, Reading(format, **options))
    features = Features(FEATURES)
    columns = {}
    for name in dict.fromkeys([*FEATURES, *(name for record in records for name in record)]):
        columns[name] = [record.get(name) for record in records]
        if name not in features:
            features[name], columns[name] = _own_column(columns[name])
    return Dataset.from_dict(columns, features=features)


def _own_column(values: list[Any]) -> tuple[Any, list[Any]]:
    """A field of the user's keeps its values as they are: under one Arrow type if they share it, otherwise as JSON."""
    kinds = {type(value) for value in values if value is not None}
    fits = all(abs(value) < 2**63 for value in values if type(value) is int)
    if len(kinds) == 1 and fits and (plain := _PLAIN_TYPES.get(kinds.pop())):
        return Value(plain), values
    return Json(), [None if value is None else json.dumps(value, default=str) for value in values]
