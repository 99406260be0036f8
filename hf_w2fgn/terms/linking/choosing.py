"""The codes of a mention: those of the same words, or else the likeliest for each thing that it names."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ..hierarchy import most_specific
from .catalogue import Catalogue, Mention, Question
from .composites import readings
from .evidence import Case, Evidence
from .lookup import Link, Lookup
from .scorer import Scorer
from .wording import Wording

LIKELY = 0.5


class Chooser:
    def __init__(self, catalogue: Catalogue, encoder: str | os.PathLike[str] | None = None) -> None:
        self._catalogue, self._look_up, self._evidence = catalogue, Lookup(catalogue), Evidence(catalogue, encoder)
        self._scorer = Scorer(catalogue, self._evidence)

    def choose(self, mentions: Sequence[Mention]) -> dict[Mention, list[Link]]:
        """In the mention's order, however unlikely."""
        plans = {mention: list(self._plan(mention)) for mention in mentions}
        asked = dict.fromkeys(part for plan in plans.values() for item, parts in plan for part in (item, *parts))
        links = {part: self._look_up(part) for part in asked}
        links |= self._judge([part for part in asked if not links[part]])
        return {
            mention: _merged(
                link for item, parts in plan for link in _whole_or_parts(links[item], [*map(links.__getitem__, parts)])
            )
            for mention, plan in plans.items()
        }

    def _plan(self, mention: Mention) -> Iterator[tuple[Mention, list[Mention]]]:
        """Each item of a list, and the parts that it may have: in the reading that the list knows most of."""
        is_known = self._catalogue.same_words
        for item in self._catalogue.items_of(mention):
            ways = [[Mention(mention.type, part) for part in parts] for parts in readings(item.text)]
            known = [sum(bool(is_known(part)) for part in parts) for parts in ways]
            yield item, ways[known.index(max(known))] if any(known) and not is_known(item) else []

    def _judge(self, mentions: Sequence[Mention]) -> dict[Mention, list[Link]]:
        questions = [Question(mention.type, Wording(mention.text)) for mention in mentions]
        cases = self._evidence.gather(questions)
        return dict(zip(mentions, map(_likeliest, cases, self._scorer.judge(questions, cases)), strict=True))


def _likeliest(case: Case, probabilities: Sequence[float]) -> list[Link]:
    """The best candidate, and then any likely one that is mostly about other words of the mention."""
    ranked = sorted(zip(probabilities, case.covers, case.codes, strict=True), key=lambda row: -row[0])
    found, used = list[tuple[int, Link]](), 0
    for probability, cover, _ in ranked:
        if not found or (probability >= LIKELY and 2 * (cover & ~used).bit_count() >= cover.bit_count() > 0):
            tied = most_specific([code for other, words, code in ranked if other == probability and words == cover])
            first_word = (new := cover & ~used) & -new
            found.append((first_word, Link(tied[0], probability / len(tied))))
            used |= cover
    return [link for _, link in sorted(found)]


def _whole_or_parts(whole: list[Link], parts: Sequence[list[Link]]) -> list[Link]:
    """The parts, if two of them are likely, and likelier than the whole."""
    surest = sorted(max((link.probability for link in links), default=0) for links in parts)
    needed = max([LIKELY, *(link.probability for link in whole)])
    return [link for links in parts for link in links] if parts and surest[-2] >= needed else whole


def _merged(links: Iterable[Link]) -> list[Link]:
    best: dict[str, float] = {}
    for code, probability in links:
        best[code] = max(probability, best.get(code, 0))
    return [Link(code, round(probability, 4)) for code, probability in best.items()]
