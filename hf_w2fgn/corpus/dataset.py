"""A corpus as a `datasets.Dataset`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset, Features, Json, List, Value

from .loading import read_corpus
from .opening.records import Record
from .reading import Reading

_SPANS = List(List(Value("int64")))
ENTITY_FEATURES = {
    "entity_group": Value("string"),
    "score": Value("float64"),
    "word": Value("string"),
    "start": Value("int64"),
    "end": Value("int64"),
    "spans": _SPANS,
}

_PLAIN_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}


def load_corpus(path: Any, format: str | None = None, **options: Any) -> Dataset:
    """Read a file, a folder, a pattern, a list of records, a DataFrame, or a `datasets` data set or its name.

    The columns are `text`, `entities`, `words` and any other fields of its records. `options` are those of `Reading`.
    """
    records = [document.to_dict() for document in read_corpus(path, Reading(format, **options))]
    entity = _fit_fields([entity for record in records for entity in record["entities"]], ENTITY_FEATURES)
    features = _fit_fields(records, {"text": Value("string"), "entities": List(entity), "words": _SPANS})
    return Dataset.from_dict({name: [row.get(name) for row in records] for name in features}, Features(features))


def _fit_fields(rows: Sequence[Record], known: Mapping[str, Any]) -> dict[str, Any]:
    """Add a feature for each other field: one Arrow type if its values share it, or else JSON, which they become."""
    features = dict(known)
    for name in dict.fromkeys(name for row in rows for name in row if name not in known):
        filled = [row for row in rows if row.get(name) is not None]
        kinds = {type(row[name]) for row in filled}
        fits = all(abs(row[name]) < 2**63 for row in filled if type(row[name]) is int)
        if len(kinds) == 1 and fits and (plain := _PLAIN_TYPES.get(kinds.pop())):
            features[name] = Value(plain)
        else:
            features[name] = Json()
            for row in filled:
                row[name] = json.dumps(json.loads(json.dumps(row[name], default=str), parse_int=_fit_integer))
    return features


def _fit_integer(digits: str) -> int | str:
    """`datasets` cannot read back an integer of more than 64 bits, so such a one is kept as a string."""
    return int(digits) if -(2**63) <= int(digits) < 2**64 else digits
