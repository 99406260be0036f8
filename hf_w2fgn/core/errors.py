"""The error for a user's mistake, and the checks that several modules share."""

from numbers import Integral


class InputError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the fix."""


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
