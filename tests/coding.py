"""Term lists and mentions for the tests of linking."""

from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import make_entity
from hf_w2fgn.terms.reading import TermList


def term_list(*rows):
    """Each row is a term, a type, a code and a name."""
    return TermList(*map(list, zip(*rows, strict=True)))


def note(text, *mentions, label="Disease", **fields):
    """A mention is a string, or a tuple of fragments. With none, it is the whole text."""
    parts = [[mention] if isinstance(mention, str) else mention for mention in mentions or [text]]
    spans = [[(text.rindex(part), text.rindex(part) + len(part)) for part in fragments] for fragments in parts]
    return Document(text).with_entities(make_entity(text, label, offsets, **fields) for offsets in spans)


def codes(linker, *documents):
    return [entity.code for document in linker.link(documents) for entity in document.entities]
