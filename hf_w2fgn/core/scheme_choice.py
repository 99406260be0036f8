"""The ways to spell entities as labels. Both have the same methods, and `limit` says what each cannot hold."""

from collections.abc import Iterable

from .errors import InputError, are_strings
from .scheme_grid import GridScheme
from .scheme_tags import TagScheme

Scheme = GridScheme | TagScheme

SCHEMES: dict[str, type[Scheme]] = {"grid": GridScheme, "bmes": TagScheme}


def read_types(entity_types: Iterable[str]) -> list[str]:
    names = list(entity_types) if isinstance(entity_types, Iterable) and not isinstance(entity_types, str) else None
    if names is None or not are_strings(names) or len(set(names)) < len(names):
        raise InputError(f"entity_types must be a list of distinct names, not {entity_types!r:.200}.")
    return list(map(str, names))
