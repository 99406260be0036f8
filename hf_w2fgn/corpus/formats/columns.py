"""Column files: a token and its tag on each line, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import regex

from ...core.entities import Record
from ...core.errors import InputError
from ..source import Source
from ..tokens import TAG, Sentence, TagError, join_sentences, read_tags, split_records

_SEPARATOR = re.compile(r"[ \t]+")  # not U+3000 or U+00A0, which can be tokens
_POSITIONED = re.compile(r"(\ufffd+|.)[0-9]+")  # Weibo: a character, then its position in the word
_JOINED_MARK = re.compile(r"^\ufeff+(?![ \t])")  # joining files leaves byte-order marks; one alone is a token
_COMMENT = re.compile(r"# ?[\w.]+ ?[=:] .*")  # as in "# sent_id = 3"

# The prefix of an entity's only, first, middle and last token.
TAG_SCHEMES = {"columns": "BBII", "bioes": "SBIE", "bmes": "SBME"}


def _end_tags(lines: Iterable[str]) -> tuple[list[str], int]:
    ends = [_SEPARATOR.split(line.strip())[-1] for line in lines if line.strip()]
    return [end for end in ends if TAG.fullmatch(end)], len(ends)


def mostly_tags(lines: Iterable[str]) -> bool:
    tags, count = _end_tags(lines)
    return 2 * len(tags) > count


def looks_like_columns(source: Source) -> bool:
    """Tell a column file, even one with a faulty line, from plain text: it has several tags, and on most lines."""
    tags, count = _end_tags(source.lines())
    return len(tags) > 1 and 2 * len(tags) > count and any(tag in "Oo" or tag[0] in "ESes" for tag in tags)


def read_columns(source: Source) -> list[Record]:
    groups = _group_lines(source)
    widths = Counter(len(_SEPARATOR.split(line.lstrip(" \t"))) for group in groups for _, line in group)
    width = max([2, *(common for common, _ in widths.most_common(1))])
    token_column = _column_index(source, source.reading.text_column, width, int(width > 2 and _are_numbered(groups)))
    tag_column = _column_index(source, source.reading.label_column, width, -1)
    sentences = []
    for group in groups:
        with source.reading.skippable():
            rows = [_read_row(source, number, line, width, tag_column) for number, line in group]
            try:
                entities = read_tags([row[tag_column] for row in rows])
            except TagError as error:
                raise InputError(f"{source.name}, line {group[error.index][0]}: {error}") from None
            sentences.append(Sentence(group[0][0], [row[token_column] for row in rows], entities, {}))
    tokens = [token for sentence in sentences for token in sentence.tokens]
    if all(map(_POSITIONED.fullmatch, tokens)) and any(regex.match(r"\p{Han}", token) for token in tokens):
        sentences = [own._replace(tokens=[_POSITIONED.sub(r"\1", token) for token in own.tokens]) for own in sentences]
    return join_sentences(source, sentences)


def _group_lines(source: Source) -> list[list[tuple[int, str]]]:
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(source.lines(), 1):
        line = _JOINED_MARK.sub("", line).rstrip()
        if _COMMENT.fullmatch(line) and not (lines and lines[-1][1]) and not TAG.fullmatch(line.split()[-1]):
            source.reading.ignore("comment lines")
        else:
            lines.append((number, "" if line.startswith("-DOCSTART-") else line))
    return [list(group) for filled, group in groupby(lines, key=lambda item: bool(item[1])) if filled]


def _are_numbered(groups: Sequence[Sequence[tuple[int, str]]]) -> bool:
    """Whether the first column counts each sentence's tokens, from 0 or from 1."""
    return any(len(group) > 1 for group in groups) and any(
        all(line.split()[0] == str(index) for group in groups for index, (_, line) in enumerate(group, first))
        for first in (0, 1)
    )


def _column_index(source: Source, given: str | None, width: int, default: int) -> int:
    if given is not None and str(given) not in map(str, range(1, width + 1)):
        raise InputError(
            f"{source.name} is a column file, so name a column by a number from 1 to {width}, not {given}."
        )
    return default if given is None else int(given) - 1


def _read_row(source: Source, number: int, line: str, width: int, tag_column: int) -> list[str]:
    fields = _SEPARATOR.split(line.lstrip(" \t"))
    if len(fields) == width - 1 and line.startswith(" ") and _SEPARATOR.match(line, 1):
        fields.insert(0, " ")  # the token is a space
    if len(fields) == width and TAG.fullmatch(fields[tag_column]):
        return fields
    cells = [cell.strip(" ") for cell in line.split("\t")]  # a token or a type may hold a space
    if len(cells) > max(tag_column, 1) and len(cells) in (width, 2) and TAG.fullmatch(cells[tag_column]):
        return cells
    problem = (
        f"has {len(fields)} columns where {width} are expected"
        if len(fields) != width
        else "does not end in a tag such as O, B-PER or I-PER"
    )
    raise InputError(
        f"{source.name}, line {number}: {line!r:.80} {problem}. A column file has the token first and the tag last, "
        "parted by spaces or tabs, and a blank line between sentences. For another layout, pass --text_column and "
        "--label_column; for another format, --format."
    )


def column_lines(records: Sequence[Record], scheme: str) -> Iterator[str]:
    only, first, middle, last = tuple(TAG_SCHEMES[scheme])
    for number, (tokens, entities) in enumerate(split_records(records), 1):
        tags = ["O"] * len(tokens)
        for entity in entities:
            prefixes = only if entity.extent == 1 else first + middle * (entity.extent - 2) + last
            tags[entity.words[0] : entity.words[-1] + 1] = [f"{prefix}-{entity.label}" for prefix in prefixes]
        if any(token.startswith("-DOCSTART-") for token in tokens):
            raise InputError(f"Document {number} holds -DOCSTART-, which is no token in a column file. Use jsonl.")
        yield "".join(f"{token}\t{tag}\n" for token, tag in zip(tokens, tags, strict=True)) + "\n"
