"""Which fields would carry a document's text into a table. Each export carries a copy."""

import html
import logging
import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Any

logger = logging.getLogger(__name__)

LONG_FIELD = 200  # characters. No comparison finds every copy, so a longer field counts as one
SHORT_TEXT = 20  # letters. A field may hold a shorter text by chance

_MARKUP = re.compile(r"</?[A-Za-z!?][^<>]*>|\\[nrt]")  # tags, and white space as JSON and Python escape it
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_NO_LETTER = re.compile(r"[\W_]+")


class Text:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _forms(self) -> set[str]:
        return _forms(self.text)

    def is_in(self, value: Any) -> bool:
        """Whether a field may be a copy of it: in any spacing, case or markup, in tokens, or among other things."""
        found = _strings(value)
        if len(found if isinstance(value, str | bytes) else str(value)) > LONG_FIELD:
            return True
        return any(
            theirs == ours or (len(ours) >= SHORT_TEXT and ours in theirs)
            for theirs in _forms(found)
            for ours in self._forms
        )


def report_left_out(name: str, fix: str) -> None:
    logger.warning(
        "The table leaves out the values of %.80r that repeat the text or have more than %d characters. %s",
        *(name, LONG_FIELD, fix),
    )


def _forms(text: str) -> set[str]:
    """Its letters and digits, with and without those of its markup, since `<b and c>` may be either."""
    if not text:
        return set()
    plain = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), html.unescape(_MARKUP.sub("", text)))
    return {_NO_LETTER.sub("", unicodedata.normalize("NFKC", form).casefold()) for form in {text, plain}} - {""}


def _strings(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple | Mapping):
        return "".join(map(_strings, value.values() if isinstance(value, Mapping) else value))
    return ""
