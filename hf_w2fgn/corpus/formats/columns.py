"""Tables of tokens: a token and its tags on each line, as in CoNLL, CoNLL-U, TSV and CSV files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import regex

from ...core.documents import Document
from ...core.errors import InputError
from ..counting import Mark
from ..opening.foreign import FORMATS_READ, describe_markup
from ..opening.records import Records, is_flat
from ..opening.source import Input, Source
from ..tokens import Sentence, join_sentences, tokenize_documents
from .entity_rows import has_entity_rows
from .fragments import has_fragment_rows
from .table_layout import Layout, find_layout
from .table_rows import TAG_NAMES, TOKEN_NAMES, Row, Table, split_spaces, split_table, table_in_memory
from .tags import Tag, TagError, is_tag, read_tags

_POSITIONED = re.compile(r"(\ufffd+|.)[0-9]+")  # Weibo: a character, then its position in the word
_NO_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # CoNLL-U numbers a contraction 3-4, and an unspoken word 3.1
_LONGEST_SENTENCE = 2000  # tokens; a file that is one longer sentence has probably lost its breaks

# The prefix of an entity's only, first, middle and last token.
TAG_SCHEMES = {"columns": "BBII", "bioes": "SBIE", "bmes": "SBME"}


def looks_like_columns(source: Source) -> bool:
    """Tell a table of tokens, even one with a faulty line, from prose: most rows are as wide and have tags."""
    source = source.head()
    with suppress(InputError):
        table = split_table(source)
        layout = find_layout(table, source)
        layers = layout.layers.values()
        tokens = [row.cells[layout.token] for group in table.groups for row in group if row.cells[layout.token :]]
        if 2 * sum(" " in token for token in tokens) > len(tokens):
            return False
        rows = sum(map(len, table.groups))
        counts = [layer.counts for layer in layers if layer.is_readable()]
        if not counts or not 1 < counts[0].total() > rows / 2:
            return False
        if all(layer.style in ("bare", "outside") for layer in layers):  # as in "his blood group is O"
            columns = list(zip(*(row.cells[:-1] for group in table.groups for row in group), strict=False))
            has_codes = counts[0].total() == rows and any(not re.search("[a-z]", "".join(column)) for column in columns)
            return table.width == 2 or table.separator != "spaces" or rows >= 10 or has_codes
        return any(tag in "Oo" or tag[0] in "ESes" for tally in counts for tag in tally)
    return False


def may_be_columns(source: Source) -> bool:
    """Whether the rows are alike and short, with a column that may hold tags, even numbers or faulty ones."""
    source = source.head()
    with suppress(InputError):
        table = split_table(source)
        layout, rows = find_layout(table, source), [row.cells for group in table.groups for row in group]
        alike = sum(len(cells) == table.width and " " not in cells[layout.token] for cells in rows)
        return bool(layout.layers) and (len(rows) > 1 or table.width == 2) and 3 * alike >= 2 * len(rows)
    return False


def has_token_rows(records: Records) -> bool:
    """Whether a table in memory has a column of tokens and one of tags."""
    names, reading = list(map(str, records.first())), records.reading
    has_tokens = reading.text_column in names or any(map(TOKEN_NAMES.fullmatch, names))
    has_tags = reading.label_column in names or any(map(TAG_NAMES.fullmatch, names))
    is_other = "annotation_id" in names or has_entity_rows(records) or has_fragment_rows(records)
    return has_tokens and has_tags and is_flat(records.first()) and not is_other


def read_token_rows(records: Records) -> list[Document]:
    return _read_table(records, table_in_memory(records))


def read_columns(source: Source) -> list[Document]:
    return _read_table(source, split_table(source), source.text)


def _read_table(source: Input, table: Table, text: str = "") -> list[Document]:
    if not table.groups:
        return []
    layout = find_layout(table, source)
    _check_layout(source, table, layout, text)
    types = {tag for layer in layout.layers.values() for tag in layer.counts}
    sentences = []
    for group in _undivided(table, layout):
        for rows in _sentences([_fit(row, table, layout, types) for row in group], table, layout, source):
            with source.reading.skippable():
                marks = [mark for index in layout.layers for mark in _read_layer(source, rows, table, layout, index)]
                sentences.append((rows[0].number, Sentence([row.cells[layout.token] for row in rows], marks, {})))
    tokens = [token for _, sentence in sentences for token in sentence.tokens]
    if all(map(_POSITIONED.fullmatch, tokens)) and any(regex.match(r"\p{Han}", token) for token in tokens):
        for _, sentence in sentences:
            sentence.tokens[:] = [_POSITIONED.sub(r"\1", token) for token in sentence.tokens]
    if len(sentences) == 1 and len(tokens) > _LONGEST_SENTENCE:
        note = "tokens are read as one text, because no blank line or sentence id divides them"
        source.reading.notes[note] += len(tokens)
    _report_layout(source, table, layout)
    return join_sentences(source, sentences)


def _check_layout(source: Input, table: Table, layout: Layout, text: str) -> None:
    rows = [row for group in table.groups[:50] for row in group[:50]]
    has_only_tags = all(is_tag(cell) for row in rows for cell in row.cells if cell)
    if len(rows) > 1 and has_only_tags and any(row.cells[2:] for row in rows):
        raise InputError(
            f"{source.name} holds only tags, a sentence on each line, and no tokens. Join it with its file of words "
            "into one file that has a token and its tag on each line."
        )
    if not any(layer.is_readable() for layer in layout.layers.values()) and (markup := describe_markup(text)):
        raise InputError(f"{source.name} {markup}")
    if not layout.layers:
        raise InputError(
            f"{source.where(rows[0].number)}: the format is not recognised, and {rows[0].line!r:.80} does not end in a "
            "tag such as O or B-PER. If a column holds tags, name it with --label_column, and if one holds whole "
            f"texts, with --text_column. {FORMATS_READ}"
        )


def _undivided(table: Table, layout: Layout) -> list[list[Row]]:
    """Where a header names a column of sentence ids, a blank row is only a blank row."""
    column = layout.sentence
    if column is not None and table.header and table.header[column].lower().startswith("sent"):
        rows = [row for group in table.groups for row in group]
        if len({row.cells[column] for row in rows if row.cells[column:]} - {""}) > 1:
            return [rows]
    return table.groups


def _fit(row: Row, table: Table, layout: Layout, tags: set[str]) -> Row:
    """Mend a row of another width where only one reading is possible. `tags` are those of the other rows."""
    cells, width, first = row.cells, table.width, min(layout.layers)
    if len(cells) == width:
        return row
    others = [[cell for cell in cells if cell], split_spaces(row.line)] if table.separator == "tabs" else []
    if row.line.startswith(("  ", " \t")):
        others.append([" ", *cells])  # the token is a space
    if table.separator == "spaces" and "\t" in row.line:
        others.append([cell.strip(" ") for cell in row.line.split("\t")])
    if fitting := next((split for split in others if len(split) == width and is_tag(split[first])), None):
        return row._replace(cells=fitting)
    if len(cells) < width:
        if table.header and table.separator == "tabs" and len(cells) > layout.token:
            return row._replace(cells=cells + [""] * (width - len(cells)))
        if len(cells) > first > layout.token and all(index in layout.layers for index in range(len(cells), width)):
            return row._replace(cells=cells + ["O"] * (width - len(cells)))  # fewer levels of nesting
        if len(cells) == 2 and "\t" in row.line and (layout.token, first) == (0, width - 1) and is_tag(cells[1]):
            return row._replace(cells=cells[:1] * first + cells[1:])
    elif width - 1 in layout.layers and is_tag(cells[width - 1]):
        tag, *rest = tail = [cell for cell in cells[width - 1 :] if cell]
        if all(map(is_tag, rest)):  # more levels of nesting
            return row._replace(cells=[*cells[: width - 1], "|".join(tail)])
        is_known_type = any(known[1:] == tag[1:] for known in tags)
        if table.separator == "spaces" and not any(map(is_tag, rest)) and not is_known_type:
            return row._replace(cells=[*cells[: width - 1], " ".join(tail)])  # a type with a space
    return row


def _sentences(rows: Sequence[Row], table: Table, layout: Layout, source: Input) -> Iterator[list[Row]]:
    """Cut the rows between two blank lines where the sentence id changes or, with no other sign, the count restarts."""
    restarts = layout.sentence is None and len(table.groups) == 1
    sentence: list[Row] = []
    last = ""
    for row in rows:
        starts = False
        if len(row.cells) == table.width and layout.counter is not None:
            number = row.cells[layout.counter]
            if table.width >= 10 and _NO_WORD.fullmatch(number):
                source.reading.ignore("CoNLL-U lines for contractions and unspoken words")
                continue
            if restarts:
                starts, last = number in ("0", "1") and (last, number) != ("0", "1"), number
        if len(row.cells) == table.width and layout.sentence is not None and (name := row.cells[layout.sentence]):
            starts, last = name != last, name
        if starts and sentence:
            yield sentence
            sentence = []
        sentence.append(row)
    if sentence:
        yield sentence


def _read_layer(source: Input, rows: Sequence[Row], table: Table, layout: Layout, index: int) -> list[Mark]:
    tags: list[Sequence[Tag]] = []
    read = layout.layers[index].read
    for row in rows:
        try:
            if len(row.cells) != table.width:
                raise InputError(
                    f"has {len(row.cells)} columns where {table.width} are expected. Each line needs the same columns. "
                    "If a token or a type holds a space, separate the columns with tabs."
                )
            tags.append(read(row.cells[index]))
        except InputError as error:
            raise InputError(f"{source.where(row.number)}: {row.line!r:.80} {error}") from None
    try:
        return read_tags(tags)
    except TagError as error:
        raise InputError(f"{source.where(rows[error.index].number)}: {error}") from None


def _report_layout(source: Input, table: Table, layout: Layout) -> None:
    def names(indices: Sequence[int]) -> str:
        listed = ", ".join(f"{i + 1} ({table.header[i]})" if table.header else str(i + 1) for i in indices)
        return f"column{'s' * (len(indices) > 1)} {listed}"

    shapes = {"items": "word and tag items", "": "a row for each token"}
    shape = shapes.get(table.separator, f"columns separated by {table.separator}")
    parts = [f"tokens from {names([layout.token])}", f"tags from {names(list(layout.layers))}"]
    parts += [f"sentence ids from {names([layout.sentence])}"] if layout.sentence is not None else []
    parts += [f"the tags in {names(layout.passed_over)} are not taken for entities"] if layout.passed_over else []
    bare = any(layer.style == "bare" for layer in layout.layers.values())
    parts += ["the tags have no prefix, so a run of one type is one entity"] if bare else []
    source.chose(choice := "; ".join([shape, *parts]))
    if source.reading.gold and source.reading.label_column is None and (parts[2:] or len(layout.layers) > 1):
        source.reading.notes[f"files have {choice}. --text_column and --label_column choose others"] += 1


def column_lines(documents: Sequence[Document], scheme: str) -> Iterator[str]:
    only, first, middle, last = tuple(TAG_SCHEMES[scheme])
    for number, (tokens, entities) in enumerate(tokenize_documents(documents), 1):
        tags = ["O"] * len(tokens)
        for entity in entities:
            prefixes = only if entity.extent == 1 else first + middle * (entity.extent - 2) + last
            tags[entity.words[0] : entity.words[-1] + 1] = [f"{prefix}-{entity.label}" for prefix in prefixes]
        if any(token.startswith("-DOCSTART-") for token in tokens):
            raise InputError(f"Document {number} holds -DOCSTART-, which is no token in a column file. Use jsonl.")
        yield "".join(f"{token}\t{tag}\n" for token, tag in zip(tokens, tags, strict=True)) + "\n"
