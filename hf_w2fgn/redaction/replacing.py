"""Numbered tags in the place of identifiers, and annotations moved to the new text."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import regex

from ..core.documents import JUDGED, Document
from ..core.entities import Entity, make_entity
from ..core.text_words import Span
from ..terms.folding import loosen
from .identifiers import Identifier

_TAG = regex.compile(r"\[\w+_\d+\]")


def tag_name(kind: str) -> str:
    return "_".join(regex.findall(r"\w+", kind.upper())) or "ID"


class Replacement:
    """`found` is in order, with no overlaps. A value keeps its tag whatever its letter case, spacing and marks."""

    def __init__(self, text: str, found: Sequence[Identifier]) -> None:
        tags, counts, taken = dict[str, str](), Counter[str](), {*_TAG.findall(text)}
        self._old, self._new = found, list[Span]()
        parts, done, size = list[str](), 0, 0
        for start, end, kind in found:
            value = "".join(filter(str.isalnum, loosen(text[start:end])))
            while value not in tags:
                counts[name := tag_name(kind)] += 1
                if (tag := f"[{name}_{counts[name]}]") not in taken:
                    tags[value] = tag
            parts += text[done:start], tags[value]
            size += start - done + len(tags[value])
            self._new.append((size - len(tags[value]), size))
            done = end
        self.text = "".join(parts) + text[done:]

    def moved(self, document: Document) -> Document:
        """The new text with the document's annotations. The entities' own fields go, since they may quote the text."""
        names = ("annotated_types", "judged_attributes", "cued_attributes")
        moved = Document(self.text, annotated=False, **{name: getattr(document, name) for name in names})
        return moved.with_entities(map(self._moved_entity, document.entities)) if document.annotated else moved

    def _moved_entity(self, entity: Entity) -> Entity:
        moved = make_entity(self.text, entity.label, map(self._span, entity.spans), entity.score)
        relations = [link._replace(spans=tuple(map(self._span, link.spans))) for link in entity.relations]
        fields = {name: value for name, value in entity.fields.items() if name == JUDGED}
        moved = replace(moved, relations=tuple(relations), fields=fields)
        if any(self._touched(span) for span in entity.spans):  # its code or a value could spell what was removed
            flags = {name: value for name, value in entity.attributes.items() if isinstance(value, bool)}
            return replace(moved, attributes=flags)
        return replace(moved, attributes=entity.attributes).coded_as(entity)

    def _touched(self, span: Span) -> range:
        return range(
            bisect_right(self._old, span[0], key=lambda identifier: identifier.end),
            bisect_left(self._old, span[1], key=lambda identifier: identifier.start),
        )

    def _span(self, span: Span) -> Span:
        """One that reaches into an identifier holds all its tag."""
        touched = self._touched(span)
        start, end = span[0] + self._shift(touched.start), span[1] + self._shift(touched.stop)
        if not touched:
            return start, end
        return min(start, self._new[touched[0]][0]), max(end, self._new[touched[-1]][1])

    def _shift(self, count: int) -> int:
        """Of the text after so many identifiers."""
        return self._new[count - 1][1] - self._old[count - 1].end if count else 0
