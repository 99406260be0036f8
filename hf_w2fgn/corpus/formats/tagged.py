"""Records with a list of tokens and a list of tags, as `datasets` holds NER corpora."""

from collections.abc import Sequence
from typing import Any

from ...core.entities import Record
from ...core.errors import InputError
from ..reading import Reading
from ..source import Source
from ..tokens import TAG, Sentence, join_sentences, read_tags


def read_tagged(source: Source) -> list[Record]:
    return join_tagged(source, list(source.json_records()))


def join_tagged(source: Source, rows: Sequence[tuple[Any, Record]]) -> list[Record]:
    if not rows:
        return []
    with source.at(rows[0][0]):
        token_column, tag_column = choose_columns([row for _, row in rows], source.reading)
    sentences = []
    for place, row in rows:
        with source.document(place):
            tokens, tags = row.pop(token_column, None), row.pop(tag_column, None)
            if not (is_strings(tokens) and is_strings(tags) and len(tokens) == len(tags)):
                raise InputError(
                    f'"{token_column}" and "{tag_column}" must be lists of as many strings. Tags that are numbers '
                    "need their names: cast the column to ClassLabel, or write tags such as B-PER."
                )
            if wrong := [tag for tag in tags if not TAG.fullmatch(tag)]:
                raise InputError(f"{wrong[0]!r:.60} is not a tag such as O, B-PER or I-PER. Correct it.")
            sentences.append(Sentence(place, tokens, read_tags(tags), row))
    return join_sentences(source, sentences)


def is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def choose_columns(rows: Sequence[Record], reading: Reading) -> tuple[str, str]:
    """The columns that the user names, or `tokens` and `ner_tags`, or else the only ones that can be meant."""
    first = next((row for row in rows if any(isinstance(value, list) and value for value in row.values())), rows[0])
    lists = [name for name, value in first.items() if isinstance(value, list)]
    words = [name for name in lists if is_strings(first[name]) and not all(map(TAG.fullmatch, first[name]))]
    others = [name for name in lists if name not in words]
    tags = [name for name in others if is_strings(first[name])] or others
    chosen = []
    for given, usual, candidates, flag in (
        (reading.text_column, "tokens", words, "--text_column"),
        (reading.label_column, "ner_tags", tags, "--label_column"),
    ):
        name = given or (candidates[0] if usual not in lists and len(candidates) == 1 else usual)
        if name not in first:
            raise InputError(f'there is no column "{name}". Name one of {lists} with {flag}.')
        chosen.append(name)
    return chosen[0], chosen[1]
