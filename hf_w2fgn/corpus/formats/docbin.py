"""spaCy's DocBin, the `.spacy` file. Every entity is in a span group, and those that can be also in `doc.ents`."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...core.errors import InputError
from ...core.words import Span
from ..listing import File
from ..reading import Reading
from ..records import Entity, Record, read_entities
from ..source import Source, open_file
from ..tokens import record_words, visible_words
from .jsonl import json_line, own_fields

logger = logging.getLogger(__name__)

GROUP = "w2fgn"


def is_docbin(path: File) -> bool:
    return path.suffix.lower() == ".spacy"


def _import_spacy(need: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError(f"{need} needs spaCy. Install it with: pip install 'hf_w2fgn[spacy]'") from None
    return spacy


def read_docbin(path: File, reading: Reading) -> list[Record]:
    spacy = _import_spacy(f"{path} is a spaCy DocBin, a binary file, and reading it")
    with open_file(path) as file:
        content = file.read()
    try:
        docs = list(spacy.tokens.DocBin(store_user_data=True).from_bytes(content).get_docs(spacy.vocab.Vocab()))
    except (ValueError, LookupError, TypeError, AssertionError, zlib.error):
        raise InputError(
            f"{path} is named as a spaCy DocBin, but is not a whole one. Write or copy it again."
        ) from None
    present = list(dict.fromkeys(name for doc in docs for name in doc.spans))
    groups = reading.label_columns(present) or ([GROUP] if GROUP in present else ["ents", *present])
    if missing := [name for name in groups if name not in ("ents", *present)]:
        raise InputError(
            f"{path} has no span group {missing[0]!r}. Name one of {['ents', *present]} with --label_column."
        )
    reading.choices[str(path)] = f"entities from {', '.join(groups)}"
    reading.ignore(
        "spans of other span groups", sum(len(doc.spans[n]) for doc in docs for n in doc.spans if n not in groups)
    )
    source = Source(str(path), "", reading, unit="document")
    records = []
    for number, doc in enumerate(docs, 1):
        with source.document(number):
            records.append(source.located(number, _read_doc(doc, groups)))
    return records


def _read_doc(doc: Any, groups: Sequence[str]) -> Record:
    text, entities = doc.text, []
    for name in groups:
        spans = doc.spans.get(name, doc.ents if name == "ents" else ())
        entities += [_read_span(span, doc) for span in spans]
    is_annotated = any(name in doc.spans for name in groups) or ("ents" in groups and doc.has_annotation("ENT_IOB"))
    fields = doc.user_data.get(GROUP)
    return (json.loads(fields) if isinstance(fields, str) else {}) | {
        "text": text,
        "entities": read_entities(text, entities) if is_annotated else None,
        "words": visible_words(text, [(token.idx, token.idx + len(token)) for token in doc]),
    }


def _read_span(span: Any, doc: Any) -> Entity:
    """A span runs from an entity's start to its end. Its id may point to the whole entity, with its gaps."""
    name, _, number = span.id_.rpartition(":")
    stored = doc.spans[name].attrs.get("entities") if name in doc.spans else None
    if (
        isinstance(stored, list | tuple)
        and number.isdecimal()
        and len(number) < 10
        and int(number) < len(stored)
        and isinstance(stored[int(number)], dict)
    ):
        return stored[int(number)] | {"entity_group": span.label_}
    return {"entity_group": span.label_, "start": span.start_char, "end": span.end_char}


def docbin_bytes(
    records: Sequence[Record], without_overlaps: Callable[[list[Entity]], list[Entity]]
) -> Iterator[bytes]:
    """The span group is laid out as the spaCy component lays it out."""
    spacy = _import_spacy("Writing a spaCy DocBin")
    docs, vocab, left_out = spacy.tokens.DocBin(store_user_data=True), spacy.vocab.Vocab(), 0
    for record, words in zip(records, record_words(records), strict=True):
        text, entities = record["text"], json.loads(json_line(record["entities"]))
        tokens = list(_tokens(text, words))
        doc = spacy.tokens.Doc(vocab, [text[a:b] for (a, b), _ in tokens], [space for _, space in tokens])
        if entities is not None:
            spans = {
                id(own): doc.char_span(own["start"], own["end"], own["entity_group"], span_id=f"{GROUP}:{number}")
                for number, own in enumerate(entities)
            }
            flat = without_overlaps([entity for entity in entities if len(entity["spans"]) == 1])
            doc.set_ents([spans[id(entity)] for entity in flat])
            left_out += len(entities) - len(flat)
            attrs = {"entities": entities}
            if all("score" in entity for entity in entities):
                attrs["scores"] = [entity["score"] for entity in entities]
            doc.spans[GROUP] = spacy.tokens.SpanGroup(doc, name=GROUP, attrs=attrs, spans=list(spans.values()))
        if fields := own_fields(record):
            doc.user_data[GROUP] = json_line(fields)
        docs.add(doc)
    if left_out:
        logger.info(
            '%d entities overlap or have gaps, so they are in doc.spans["%s"] but not doc.ents.', left_out, GROUP
        )
    yield docs.to_bytes()


def _tokens(text: str, words: Sequence[Span]) -> Iterator[tuple[Span, bool]]:
    """Each token and whether one space follows it. As in spaCy, any other white space is a token."""
    done = 0
    for start, end in words:
        if start > done:
            yield (done, start), False
        yield (start, end), text[end : end + 1] == " "
        done = end + (text[end : end + 1] == " ")
    if done < len(text):
        yield (done, len(text)), False
