"""The lowest score at which a code is given."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from ...core.errors import InputError
from ...scoring.codes import is_right_code
from .lookup import Link

logger = logging.getLogger(__name__)

Attempt = tuple[list[Link], str | None]  # an entity's best links, and its right code


def outcomes(attempts: Iterable[Attempt], threshold: float) -> Counter[str]:
    """How many entities get a `right` code, a `wrong` one, and `none`."""
    counts = Counter[str]()
    for links, gold in attempts:
        code = "|".join(link.code for link in links if link.probability >= threshold)
        counts["none" if not code else "right" if is_right_code(code, gold or "") else "wrong"] += 1
    return counts


def choose_threshold(attempts: Sequence[Attempt], default: float) -> float:
    """That which gives the most right codes minus wrong ones. Of several, the one nearest to the `default`."""
    if not any(gold for _, gold in attempts):
        raise InputError("No entity of the validation file has both a code and a type that the term list has.")
    counts = {step / 100: outcomes(attempts, step / 100) for step in range(101)}
    best = max(counts, key=lambda cutoff: (counts[cutoff]["right"] - counts[cutoff]["wrong"], -abs(cutoff - default)))
    logger.info(
        "The threshold for codes is %.2f. On the validation file, %d codes are right and %d wrong, and %d entities "
        "get none. %d of its entities have no code, so any that they get is wrong.",
        *(best, *(counts[best][name] for name in ("right", "wrong", "none")), sum(not gold for _, gold in attempts)),
    )
    return best
