"""What the user asks of a language model: the texts, the types, the examples and the server's options, each checked."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core.documents import Document, iter_records, read_documents
from ..core.errors import InputError, check_text
from ..corpus.loading import read_corpus
from ..terms.folding import fold

logger = logging.getLogger(__name__)

MAX_EXAMPLE_CHARACTERS = 50_000

_RESERVED_OPTIONS = ("model", "messages", "stream")


def read_given_texts(texts: Iterable[Any]) -> Iterator[Document]:
    """From strings, or records with "text"."""
    return read_documents(row if isinstance(row, Mapping | Document) else {"text": row} for row in iter_records(texts))


def read_types(describe: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """From a mapping, or from pairs such as "Drug=a medicine"."""
    if isinstance(describe, Mapping):
        pairs = list(describe.items())
    else:
        pairs = [
            str(pair).partition("=")[::2] for pair in ([describe] if isinstance(describe, str) else describe or ())
        ]
    types: dict[str, str] = {}
    for name, description in pairs or [("", "")]:
        if not all(isinstance(part, str) and part.strip() for part in (name, description)):
            problem = f", but {name!r:.60} has no description" if name else ""
            raise InputError(f'--describe takes each type and a phrase in quotes, as in "Drug=a medicine"{problem}.')
        if fold(name) in map(fold, types):
            raise InputError(f"--describe has the type {name!r} twice. Keep one.")
        types[check_text(name).strip()] = check_text(description).strip()
    return types


def read_examples(origin: Any, types: Mapping[str, str]) -> list[Document]:
    """From any corpus. Entities of other types are left out."""
    examples = [] if origin is None else read_corpus(origin)
    if (size := sum(len(example.text) for example in examples)) > MAX_EXAMPLE_CHARACTERS:
        raise InputError(
            f"The examples have {size:,} characters, and each request would carry them all. "
            f"Give a few short texts, with at most {MAX_EXAMPLE_CHARACTERS:,} in all."
        )
    for number, example in enumerate(examples, 1):
        if example.annotated_types is not None and (lacking := sorted({*types} - {*example.annotated_types})):
            raise InputError(
                f"Example {number} is not fully annotated for {lacking}, so it would teach the model to miss mentions. "
                'Complete it, and remove its "annotated_types".'
            )
    shown = {entity.label for example in examples for entity in example.entities}
    if others := sorted(shown - {*types}):
        if not shown & {*types} or {*map(fold, others)} & {*map(fold, types)}:
            raise InputError(f"The examples have the types {sorted(shown)}, not {list(types)}. Describe those names.")
        logger.warning("The examples' entities of the types %s are left out, as these are not described.", others)
    return [
        example.with_entities(entity for entity in example.entities if entity.label in types) for example in examples
    ]


def read_options(options: Mapping[str, Any] | str | None) -> dict[str, Any]:
    try:
        read = json.loads(options if isinstance(options, str) else json.dumps(dict(options or {})))
        json.dumps(read, allow_nan=False)
    except (ValueError, TypeError):
        read = None
    if not isinstance(read, dict):
        raise InputError("""--llm_options takes a JSON object, such as '{"temperature": 0}'.""")
    if taken := [name for name in _RESERVED_OPTIONS if name in read]:
        raise InputError(f'--llm_options cannot set "{taken[0]}". Remove it.')
    return read
