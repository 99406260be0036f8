"""Codes that show their parent, as I63.9 shows I63."""

import re
from collections.abc import Collection

_ICD = re.compile(r"[A-Z]\d\d")


def most_specific(codes: Collection[str]) -> list[str]:
    """The codes that are not the parent of another. A classification codes at its lowest level."""
    return [code for code in codes if not any(_is_parent(code, other) for other in codes)]


def _is_parent(code: str, other: str) -> bool:
    return other != code and other.startswith(code) and ("." in other[: len(code) + 1] or bool(_ICD.match(code)))
