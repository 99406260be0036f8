"""What a run of linking did, and the commonest mentions that got no code."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ...core.entities import Entity, Key
from ...view.terminal import aligned
from ..folding import fold

if TYPE_CHECKING:  # scikit-learn takes a second to import
    from .catalogue import Catalogue
    from .lookup import Link

logger = logging.getLogger(__name__)

SHOWN = 20
MOST_COUNTED = 200_000  # distinct mentions. Past that, the rarer half is forgotten
SHOWN_CHARACTERS = 60


class Tally:
    def __init__(self) -> None:
        self._counts, self._other_types = Counter[str](), Counter[str]()
        self._missed = Counter[tuple[str, str]]()
        self._rows: dict[tuple[str, str], tuple[str, str]] = {}  # a mention as it was first spelled, and its best link

    def add(self, entities: Iterable[Entity], links: Mapping[Key, list["Link"]], catalogue: "Catalogue") -> None:
        """`links` has the entities that were linked, whether or not they got a code."""
        for entity in entities:
            if entity.key not in links and not catalogue.covers(entity.label) and not entity.code:
                self._other_types[entity.label] += 1
            elif entity.key not in links:
                self._counts["kept"] += 1
            elif entity.code:
                self._counts["linked"] += 1
            else:
                self._counts["missed"] += 1
                self._missed[key := (fold(entity.word), entity.label)] += 1
                link = max(links[entity.key], key=lambda link: link.probability, default=None)
                name = link and (catalogue.name_of(link.code) or "")[:SHOWN_CHARACTERS]
                nearest = f"{link.code} {name} ({int(100 * link.probability + 1e-9) / 100:.2f})" if link else ""
                self._rows.setdefault(key, (entity.word[:SHOWN_CHARACTERS], nearest))
        if len(self._missed) > MOST_COUNTED:
            self._missed = Counter(dict(self._missed.most_common(MOST_COUNTED // 2)))
            self._rows = {key: self._rows[key] for key in self._missed}

    def log(self) -> None:
        linked, missed, kept = (self._counts[name] for name in ("linked", "missed", "kept"))
        logger.info("%d of %d entities have a code.", linked + kept, linked + kept + missed)
        if kept:
            logger.warning("%d of them keep the code that they had. --replace_codes links them again.", kept)
        if self._other_types:
            logger.warning(
                "%d other entities are not linked, because the term list lacks their types: %s. If it has them under "
                "other names, use --rename_types.",
                *(self._other_types.total(), sorted(self._other_types)),
            )
        if missed:
            commonest = self._missed.most_common(SHOWN)
            rows = [(self._rows[key][0], key[1], count, self._rows[key][1]) for key, count in commonest]
            logger.info("These are the commonest mentions that got none. Add those that you need to the term list.")
            logger.info("%s", "\n".join(aligned(["mention", "type", "count", "nearest code (score)"], rows)))
