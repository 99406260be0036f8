"""Records with a list of tokens and a list of tags, as `datasets` holds NER corpora."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...core.documents import Document
from ...core.errors import InputError, are_strings
from ..opening.records import Record, Records
from ..reading import Reading
from ..tokens import Sentence, join_sentences
from .tags import Spelling, Tag, is_tag, read_tags


def read_tagged(source: Records) -> list[Document]:
    rows, reading = list(source.objects()), source.reading
    if not rows:
        return []
    with source.at(rows[0][0]):
        token_column, tag_columns = _choose_columns([row for _, row in rows], reading)
    layers = {}
    for name in tag_columns:
        cells = Counter(str(tag) for _, row in rows if isinstance(row.get(name), list) for tag in row[name])
        layers[name] = Spelling(cells, reading.named_tags())
        layers[name].accept_bare(is_certain=bool(reading.label_column or reading.tag_names))

    def read(row: Record) -> Sentence:
        tokens, marks = row.pop(token_column, None), []
        for name, spelling in layers.items():
            tags = row.pop(name, None)
            if not (are_strings(tokens) and isinstance(tags, list) and len(tokens) == len(tags)):
                raise InputError(f'"{token_column}" and "{name}" must be lists of as many strings.')
            marks += read_tags([_read_tag(tag, name, spelling) for tag in tags])
        if not are_strings(tokens):
            raise InputError(f'"{token_column}" must be a list of strings.')
        return Sentence(tokens, marks, row)

    source.chose(f"tokens from {token_column}; tags from {', '.join(tag_columns)}")
    if len(tag_columns) > 1 and reading.label_column is None:
        note = f"files have tags in {' and '.join(tag_columns)}, and both are read. --label_column picks one"
        reading.notes[note] += 1
    return join_sentences(source, list(source.each(rows, read)))


def _read_tag(tag: Any, column: str, spelling: Spelling) -> Sequence[Tag]:
    try:
        if not isinstance(tag, str | int):
            raise InputError("does not end in a tag")
        return spelling.read(str(tag))
    except InputError as error:
        if str(error).startswith("does not end"):
            raise InputError(f"{tag!r:.60} is not a tag such as O, B-PER or I-PER. Correct it.") from None
        raise InputError(f'"{column}" {error}') from None


def _choose_columns(rows: Sequence[Record], reading: Reading) -> tuple[str, list[str]]:
    """The columns that the user names, or `tokens` and `ner_tags`, or else the only ones that can be meant."""
    first = next((row for row in rows if any(isinstance(value, list) and value for value in row.values())), rows[0])
    lists = [name for name, value in first.items() if isinstance(value, list)]
    cells = {name: [c for row in rows[:200] if isinstance(row.get(name), list) for c in row[name]] for name in lists}
    strings = [name for name in lists if are_strings(cells[name])]
    tags = [name for name in strings if 2 * sum(map(is_tag, cells[name])) > len(cells[name])]
    words = [name for name in strings if name not in tags]
    if not tags:  # they may be numbers, or types with no prefix
        tags = [name for name in lists if name not in strings] or [name for name in words[1:] if "O" in cells[name]]
        words = [name for name in words if name not in tags]

    def choose(given: str | None, usual: Sequence[str], candidates: Sequence[str], flag: str) -> str:
        if given is None:
            known = [name for name in usual if name in candidates]
            only = candidates[0] if len(candidates) == 1 else known[0] if known else usual[0]
            given = usual[0] if usual[0] in lists else only
        if given not in first:
            raise InputError(f'there is no column "{given}". Name one of {lists} with {flag}.')
        return given

    token_column = choose(reading.text_column, ("tokens", "words"), words, "--text_column")
    named: list[Any] = reading.label_columns(first)
    if not reading.gold:
        return token_column, named
    tag_columns = [choose(name, ("ner_tags", "ner"), tags, "--label_column") for name in named or [None]]
    nested = [name for name in lists if "nested" in name and name not in tag_columns and not named]
    return token_column, tag_columns + nested
