"""Which of a record's strings its entities lie in, where several have a text's usual names."""

from collections.abc import Sequence

from ...core.errors import InputError
from ..counting import Mark
from ..opening.records import Record


def choose_text_field(names: Sequence[str], sample: Sequence[tuple[Record, Sequence[Mark]]]) -> str:
    """The only one that is long enough for the marks and holds their quotes. Of several, `text` alone is certain."""
    marks = [(record, mark) for record, record_marks in sample for mark in record_marks]
    misfits = {name: sum(not _fits(record.get(name), mark) for record, mark in marks) for name in names}
    first, *others = [name for name in names if misfits[name] <= min(misfits.values()) + len(marks) // 10]
    rivals = [name for name in others if any(record.get(name) != record.get(first) for record, _ in sample)]
    if rivals and first.lower() != "text":
        raise InputError(
            f'the entities could lie in "{first}" or in "{rivals[0]}". Name the field of the text with --text_column.'
        )
    return first


def _fits(text: object, mark: Mark) -> bool:
    if not isinstance(text, str) or any(end > len(text.encode("utf-16-le", "replace")) // 2 for _, end in mark.spans):
        return False
    return all(word in text for word in (mark.quote or "").split())
