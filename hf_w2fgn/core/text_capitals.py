"""Words in capitals into the case that the encoder's vocabulary knows best."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import compress, count, groupby

from .text_subwords import Measure

MIN_CAPITALS = 5  # fewer may well be an abbreviation
SHOUTED = 0.8  # the share of capitals among the letters of a sentence in capitals, which may still have "mg"


def recase(
    forms: Sequence[str], sentences: Sequence[int], measure: Measure, *, all_caps: bool = True, long_words: bool = False
) -> list[str]:
    """`all_caps` takes every word of a sentence in capitals, and `long_words` the long ones of any sentence."""
    choices, edges = dict[int, list[str]](), [0, *sentences, len(forms)]
    in_capitals = compress(count(), map(str.isupper, forms))
    for number, indices in groupby(in_capitals, partial(bisect_right, sentences)):
        start = edges[number]
        is_shouted = all_caps and _is_shouted("".join(forms[start : edges[number + 1]]))
        for index in indices:
            form = forms[index]
            if is_shouted or (long_words and len(form.strip()) >= MIN_CAPITALS and form.strip().isalpha()):
                choices[index] = [form, form.title()] if index == start else [form, form.lower(), form.title()]
    distinct, recased = list({form for casings in choices.values() for form in casings}), list(forms)
    costs = dict(zip(distinct, measure(distinct), strict=True)) if distinct else {}
    for index, casings in choices.items():
        recased[index] = min(casings, key=lambda casing: costs[casing].rarity)
    return recased


def _is_shouted(sentence: str) -> bool:
    capitals = sum(map(str.isupper, sentence))
    return capitals >= MIN_CAPITALS and capitals >= SHOUTED * sum(map(str.isalpha, sentence))
