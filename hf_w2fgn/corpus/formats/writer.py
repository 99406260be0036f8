"""What a format declares in order to be written."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...core.documents import Document
from ...files import write_file


class Writer(NamedTuple):
    """How a format is written, and what it can hold. One that is not `streamed` gets its documents as a list."""

    render: Callable[..., Iterator[Any]]
    suffix: str
    save: Callable[[Any, Iterator[Any]], None] = write_file
    options: tuple[str, ...] = ()  # those of `render_corpus` that `render` takes
    streamed: bool = False
    gaps: bool = True
    overlaps: bool = True
    spacing: bool = True  # the text exactly, and not only its tokens
    attributes: bool = True
    codes: bool = True
    code_names: bool = True
    relations: bool = True
    scores: bool = True
    annotated_types: bool = True
    unannotated: bool = True  # a text that nobody annotated, apart from one with no entities
    blanks: bool = True  # a text that is only white space
    fields: tuple[str, ...] | None = None  # the user's own, if not all
    entity_fields: tuple[str, ...] | None = None
    type_pattern: str | None = None
    narrow: Callable[[Document], Document] | None = None  # takes out single values that it cannot spell
