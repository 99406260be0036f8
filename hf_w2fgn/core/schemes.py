"""The ways to spell entities as labels. Both have the same methods, and `limit` says what each cannot hold."""

from .errors import InputError
from .scheme_grid import GridScheme
from .scheme_tags import TagScheme

Scheme = GridScheme | TagScheme

SCHEMES: dict[str, type[Scheme]] = {"grid": GridScheme, "bmes": TagScheme}


def check_label_scheme(name: str) -> None:
    if name not in SCHEMES:
        raise InputError(f"label_scheme must be one of {', '.join(SCHEMES)}, not {name!r}.")
