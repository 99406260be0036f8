"""Words in capitals into the case that the encoder's vocabulary knows best."""

from collections.abc import Sequence
from itertools import pairwise

from .text_subwords import Measure

MIN_CAPITALS = 5  # fewer may well be an abbreviation
SHOUTED = 0.8  # the share of capitals among the letters of a sentence in capitals, which may still have "mg"


def recase(
    forms: Sequence[str], sentences: Sequence[int], measure: Measure, *, all_caps: bool = True, long_words: bool = False
) -> list[str]:
    """`all_caps` takes every word of a sentence in capitals, and `long_words` the long ones of any sentence."""
    choices: dict[int, list[str]] = {}
    for start, stop in pairwise([0, *sentences, len(forms)]):
        sentence = "".join(forms[start:stop])
        least = max(MIN_CAPITALS, SHOUTED * sum(map(str.isalpha, sentence)))
        is_shouted = all_caps and sum(map(str.isupper, sentence)) >= least
        for index, form in enumerate(forms[start:stop], start):
            is_long = long_words and len(form.strip()) >= MIN_CAPITALS and form.strip().isalpha()
            if form.isupper() and (is_shouted or is_long):
                choices[index] = [form, form.title()] if index == start else [form, form.lower(), form.title()]
    distinct = list({form for casings in choices.values() for form in casings})
    costs = dict(zip(distinct, measure(distinct), strict=True)) if distinct else {}
    return [
        min(choices[i], key=lambda casing: costs[casing].rarity) if i in choices else form
        for i, form in enumerate(forms)
    ]
