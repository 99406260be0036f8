"""Records with spans: a text or its tokens, and a list of entities with offsets, under any tool's names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...core.documents import Document, are_words
from ...core.errors import InputError, are_strings
from ...core.text_words import Span
from ..counting import UTF16, Counting, Mark, Ruler
from ..offsets import Draft, Offsets
from ..opening.foreign import WRITE_OURS
from ..opening.records import Record, Records, read_text, set_aside
from ..reading import Reading
from ..tokens import Spacing, choose_spacing
from .doccano import LABEL_FIELDS, OWN_COUNT
from .marks import holds_marks, read_marks
from .record_links import count_relations, read_links
from .text_fields import choose_text_field

TEXT_FIELDS = ("text", "content", "sentence", "document", "data", "body", "context", "originaltext", "raw_text", "note")
TOKEN_FIELDS = ("tokens", "tokenized_text", "words", "sentence", "sentences", "text", "token")
ENTITY_FIELDS = (
    *LABEL_FIELDS,
    "spans",
    "ner",
    "annotations",
    "annotation",
    "entity_mentions",
    "mentions",
    "entity_list",
)


class Dialect(NamedTuple):
    fields: Sequence[str] = ()  # that hold the entities, if the format fixes them
    counting: Counting = Counting()
    doubts: Sequence[str] = ()  # what the format leaves open of its counting


DIALECTS = {
    "doccano": Dialect(LABEL_FIELDS, UTF16, ["newline"]),
    "spacy": Dialect((*LABEL_FIELDS, "spans")),
    "cluener": Dialect(["label"], Counting(inclusive=True)),
    "cmeee": Dialect(["entities"], Counting(inclusive=True)),
    "spans": Dialect(doubts=["unit", "inclusive"]),
}


def read_spans(source: Records, format: str = "spans") -> list[Document]:
    reading = source.reading
    rows = [row for row in source.each(source.values(), lambda value: _as_record(value, reading)) if row[1] is not None]
    if not rows:
        return []
    records: list[Any] = [record for _, record in rows]
    with source.at(rows[0][0]):
        fields = _find_entities(records, DIALECTS[format], reading)
        text_field, token_field = _find_text(records, fields, reading)
    source.chose(f"{'text' if text_field else 'tokens'} from {text_field or token_field}")
    source.chose(f"entities from {', '.join(fields)}")
    dialect = _dialect(format, records, fields, token_field if text_field is None else None, reading)
    if format == "spacy" and reading.format is None and source.first():  # spaCy's own records are pairs
        dialect = dialect._replace(doubts=[*dialect.doubts, "inclusive"])
    spacing = choose_spacing([_tokens(record.get(token_field or "")) or () for record in records])
    names, by_type = reading.named_tags(), "spans" not in fields  # spaCy's are span groups

    def draft(record: Record) -> Draft:
        text, words = _take_text(record, text_field, token_field, spacing)
        given = [value for name in fields if (value := record.pop(name, None)) is not None]
        if token_field == "sentences":  # DyGIE has a list for each sentence, with offsets into the whole document
            given = [sentence for value in given for sentence in (value if isinstance(value, list) else [value])]
        marks = [mark for value in given if reading.gold for mark in read_marks(value, text, names, by_type)]
        is_annotated = given or record.get("answer") == "accept"
        relations = record.pop("relations") if isinstance(record.get("relations"), list | dict) else []
        links = read_links(relations, marks, reading) if relations and reading.gold else []
        return Draft(text, marks if is_annotated else None, _own_fields(record, text, words), words, links)

    with_relations = [place for place, record in rows if record and count_relations(record.get("relations"))]
    drafts = list(source.each(rows, draft))
    if with_relations and reading.gold and not reading.label_column and not any(draft.links for _, draft in drafts):
        raise InputError(
            f'{source.where(with_relations[0])}: none of the "relations" has a type and two of its record\'s entities '
            f"in a form that is read. For the entities alone, pass --label_column {','.join(fields)}. {WRITE_OURS}"
        )
    offsets = Offsets(source, (draft for _, draft in drafts), dialect.counting, dialect.doubts)
    documents = list(source.documents(drafts, offsets.document))
    if format == "doccano" and offsets.chosen.unit == "utf16":
        wide = sum(bool(document.entities and Ruler(document.text, UTF16).points) for document in documents)
        reading.notes["documents have characters, such as emoji, that doccano counts as two"] += wide
    return documents


def _as_record(value: Any, reading: Reading) -> Record | None:
    """None for one that is left out."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[1], dict):  # spaCy's pair
        value = {**value[1], "text": value[0]}
    if value is None:
        reading.ignore("records that are null")
    elif not isinstance(value, dict):
        raise InputError(f'a record must be an object, or [text, {{"entities": [...]}}], not {value!r:.60}.')
    elif value.get("answer") in ("reject", "ignore") and reading.gold:
        reading.ignore("records that were rejected or ignored in Prodigy")
        return None
    return value


def _find_text(records: Sequence[Record], entities: Sequence[str], reading: Reading) -> tuple[str | None, str | None]:
    """The field of the text and the field of its tokens. Either may be missing."""

    def present(names: Sequence[str], test: Any) -> list[str]:
        fields = {str(key).lower(): key for record in records[:100] for key, value in record.items() if test(value)}
        return [fields[name.lower()] for name in names if name.lower() in fields]

    def marks(record: Record) -> list[Mark]:
        with suppress(InputError):
            return [mark for name in entities for mark in read_marks(record.get(name) or [], "", reading.named_tags())]
        return []

    given = [] if reading.text_column is None else [str(reading.text_column)]
    texts = present(given or TEXT_FIELDS, lambda value: isinstance(value, str))
    if texts[1:]:
        texts = [choose_text_field(texts, [(record, marks(record)) for record in records[:100]])]
    text = next(iter(texts), None)
    tokens = next(iter(present(given if given and text is None else TOKEN_FIELDS, _tokens)), None)
    return text if text or tokens else (given or ["text"])[0], tokens


def _tokens(value: Any) -> list[str] | None:
    if isinstance(value, list) and value and all(map(are_strings, value)):
        return [token for sentence in value for token in sentence]
    return value if are_strings(value) else None


def _take_text(
    record: Record, text_field: str | None, token_field: str | None, spacing: Spacing
) -> tuple[str, list[Span] | None]:
    tokens = _tokens(record.get(token_field or ""))
    if text_field is None and tokens is not None:
        del record[str(token_field)]
        return spacing.place(tokens)
    text, words, end = read_text(record, str(text_field or token_field)), [], 0
    del record[str(text_field or token_field)]
    for token in tokens or ():
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return text, None
        words.append((start, end := start + len(token)))
    return text, words or None


def _find_entities(records: Sequence[Record], dialect: Dialect, reading: Reading) -> list[str]:
    present = list(dict.fromkeys(key for record in records for key in record))
    if given := reading.label_columns(present):
        if missing := [name for name in given if name not in present]:
            raise InputError(f'there is no field "{missing[0]}". Name one of {present} with --label_column.')
        return given

    def values(name: str) -> list[Any]:
        return [record[name] for record in records if isinstance(record.get(name), list | dict)]

    usual = [name for name in present if str(name).lower() in (dialect.fields or ENTITY_FIELDS)]
    known = [name for name in usual if (held := values(name)) and not any(are_strings(v) and v for v in held)]
    if dialect.fields:
        fitting = [name for name in known if name == "spans" or len(usual) == 1 or isinstance(values(name)[0], list)]
        return fitting or usual
    found = [name for name in present if any(map(_holds_marks, [value for value in values(name) if value][:20]))]
    fields = [name for name in found if name in known] or (found if len(found) == 1 else [] if found else known)
    if not fields and reading.gold:
        if not found:
            raise InputError(f"none of {present} holds entities with a start, an end and a type. {WRITE_OURS}")
        raise InputError(f"it is unclear which field holds the entities. Name one of {found} with --label_column.")
    return fields


def _holds_marks(value: Any) -> bool:
    return holds_marks(value) or (
        isinstance(value, list) and any(isinstance(part, list) and holds_marks(part) for part in value[:20])
    )


def _dialect(
    format: str, records: Sequence[Record], fields: Sequence[str], tokens: str | None, reading: Reading
) -> Dialect:
    """Refine a format's rule by the fields that give a tool away."""
    dialect, keys = DIALECTS[format], {key for record in records for key in record}
    if tokens is not None:
        inclusive = tokens in ("tokenized_text", "sentences") or dialect.counting.inclusive  # GLiNER, DyGIE
        is_known = inclusive or "entity_mentions" in fields
        return Dialect(counting=Counting("tokens", inclusive), doubts=[] if is_known else ["inclusive"])
    if OWN_COUNT in keys or "Comments" in keys:
        return Dialect(counting=UTF16, doubts=[] if OWN_COUNT in keys else ["newline"])
    if format == "doccano" and reading.format is None and not keys & {"id", "relations"}:
        return dialect._replace(doubts=["unit", "newline"])  # a script may have written it
    if format == "spans" and {"content", "annotation"} <= keys:  # Dataturks
        return Dialect(counting=Counting(inclusive=True))
    return Dialect() if format == "spans" and keys & {"answer", "_input_hash"} else dialect  # Prodigy


def _own_fields(record: Record, text: str, words: Sequence[Span] | None) -> Record:
    """What is left of a record. A field whose name is ours gets the prefix `source_`."""
    record.pop(OWN_COUNT, None)
    taken = ["text", "entities"] + ["words"] * (words is not None or not are_words(text, record.get("words")))
    return set_aside({name: value for name, value in record.items() if value is not None or name not in taken}, taken)
