"""The language that a model card states when the user names none."""

from collections.abc import Iterable

import regex

_LETTER = regex.compile(r"\p{L}")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LATIN_WORD = regex.compile(r"\p{Latin}+")
_ENGLISH = {"the", "and", "with", "that", "this", "from", "have", "were", "she"}  # rare as words of other languages


def guess_languages(texts: Iterable[str]) -> list[str]:
    """Chinese, English, both, or neither where the text shows no clear sign of them."""
    letters = han = kana = words = english = 0
    for text in texts:
        latin = _LATIN_WORD.findall(text.lower())
        letters += len(_LETTER.findall(text))
        han += len(_HAN.findall(text))
        kana += len(_KANA.findall(text))
        words += len(latin)
        english += sum(word in _ENGLISH for word in latin)
    signs = {"zh": 10 * han > letters and han > 10 * kana, "en": 40 * english > words and 50 * words > letters}
    return [language for language, shown in signs.items() if shown]
