"""The error for a user's mistake, and the checks that several modules share."""

import errno
import re
from collections.abc import Collection
from numbers import Integral

# torch on a CPU, torch and its libraries on an accelerator, C++, ONNX Runtime, and the system.
_NO_MEMORY = re.compile(
    "DefaultCPUAllocator: (can't allocate|not enough) memory|out of memory|_STATUS_ALLOC_FAILED|bad.alloc"
    "|Failed to allocate memory|Cannot allocate memory"
)


class InputError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the fix."""


def is_out_of_memory(error: Exception) -> bool:
    """Only Python and numpy raise MemoryError. The others say so in a plain RuntimeError, or in a class of theirs."""
    if isinstance(error, InputError | OSError):  # its message may quote a user's words
        return getattr(error, "errno", None) == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def check_count(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r:.80}.")
    return int(value)


def check_text(text: object) -> str:
    """Return `text` if it is a string that can be written as UTF-8."""
    if not isinstance(text, str):
        missing = text is None or isinstance(text, float) or type(text).__name__ == "NAType"
        fix = (
            'Drop missing values, or fill them with "".'
            if missing
            else "A list of words needs is_split_into_words=True."
        )
        raise InputError(f"A text must be a string, not {type(text).__name__}. {fix}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"There is a lone surrogate, U+{ord(text[error.start]):04X}, at offset {error.start}. "
            "It is half of a character: restore the other half or remove it."
        ) from None
    return text


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r:.80}.")


def are_strings(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)
