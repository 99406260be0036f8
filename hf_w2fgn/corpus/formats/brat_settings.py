"""What a brat folder's `annotation.conf` says of its annotations: their real names, and each relation's direction."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from .brat_writing import CONFIGURATION, original_names

_RELATIONS = re.compile(r"(?ms)^\s*\[relations\](.*?)(?=^\s*\[|\Z)")
_ROLES = re.compile(r"(?m)^[ \t]*!?([^\s#<]\S*)[ \t]+([\w-]+)\S?:[^,\n]+,[ \t]*([\w-]+)\S?:")
_USUAL_ROLES = (("arg1", "arg2"), ("from", "to"), ("source", "target"), ("subject", "object"), ("head", "tail"))


class BratSettings:
    def __init__(self, folder: Any) -> None:
        configuration = _nearest_configuration(folder)
        self.names = original_names(configuration)
        lines = configuration.decode("utf-8-sig", errors="replace").splitlines()
        section = "".join(_RELATIONS.findall("\n".join(lines)))
        self._declared = {(kind, first.lower(), second.lower()) for kind, first, second in _ROLES.findall(section)}

    def is_reversed(self, kind: str, first: str, second: str, met: set[tuple[str, str, str]]) -> bool:
        """Whether a line with its roles in this order names the object first. brat gives that order no meaning.

        Undeclared roles are taken in the order of the line, as long as all lines that are `met` agree.
        """
        roles = first.lower(), second.lower()
        if (kind, *roles) in self._declared or (kind, *roles[::-1]) in self._declared:
            return (kind, *roles) not in self._declared
        if roles[::-1] in _USUAL_ROLES:
            return True
        if roles not in _USUAL_ROLES and roles[0] != roles[1] and (kind, *roles[::-1]) in met:
            raise InputError(
                f"the relation {kind} has its roles {first} and {second} in both orders, so its direction is unclear. "
                f"Declare it under [relations] in {CONFIGURATION}, with the subject first, as in "
                f"'{kind} {second}:<ENTITY>, {first}:<ENTITY>'."
            )
        met.add((kind, *roles))
        return False


def _nearest_configuration(folder: Any) -> bytes:
    """As brat does, look at and above a folder."""
    if isinstance(folder, Path):
        folders: list[Any] = [folder.resolve(), *folder.resolve().parents]
    else:
        folders = [folder]
        while folders[-1].at:
            folders.append(folders[-1].parent)
    for path in (parent / CONFIGURATION for parent in folders):
        with suppress(OSError):
            if path.exists():
                return path.read_bytes()
    return b""
