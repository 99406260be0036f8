"""An entity's attributes, such as negation, as classes. An entity's logits are the mean of its words'.

Shapes: L words, N entities, A attributes. Each attribute has a class for its absence, and then one for each value.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .entities import Entity, WordEntity
from .errors import InputError

Attributes = dict[str, list[Any]]  # the values of each. A flag has the one value True


def read_attributes(attributes: Any) -> Attributes | None:
    if not attributes:
        return None
    if not isinstance(attributes, Mapping) or not all(
        isinstance(name, str) and isinstance(values, list | tuple) and values and all(map(_is_value, values))
        for name, values in attributes.items()
    ):
        raise InputError(
            'attributes must give the values of each, as {"negated": [True], "time": ["past", "future"]} does, '
            f"not {attributes!r:.200}."
        )
    return {name: list(attributes[name]) for name in sorted(attributes)}  # JSON files are saved with sorted keys


def _is_value(value: Any) -> bool:
    return value is True or isinstance(value, str)


def learn_attributes(names: Iterable[str], entities: Iterable[Entity]) -> Attributes | None:
    """The values that these entities have for each of the `names`."""
    seen: dict[str, set[Any]] = {}
    for entity in entities:
        for name, value in entity.attributes.items():
            if value is not False:
                seen.setdefault(name, set()).add(value)
    names = [names] if isinstance(names, str) else list(names)
    if absent := [name for name in names if name not in seen]:
        raise InputError(
            f"No training entity has the attribute {absent[0]!r}. The data has: {', '.join(sorted(seen)) or 'none'}. "
            "Give --attributes only those, or no name to learn none. Those from cues count once people have checked "
            "them: then pass --fully_annotated."
        )
    return read_attributes({name: sorted(seen[name], key=str) for name in names})


def class_counts(attributes: Attributes) -> list[int]:
    return [1 + len(values) for values in attributes.values()]


def attribute_features(attributes: Attributes, length: int, entities: Sequence[WordEntity]) -> dict[str, np.ndarray]:
    """[N, L] marks of each entity's words and [N, A] classes. A value that the model lacks counts as absent."""
    words, classes = np.zeros((len(entities), length), np.int64), np.zeros((len(entities), len(attributes)), np.int64)
    for index, entity in enumerate(entities):
        words[index, list(entity.words)], given = 1, dict(entity.attributes)
        classes[index] = [
            1 + values.index(given[name]) if given.get(name) in values else 0 for name, values in attributes.items()
        ]
    return {"entity_words": words, "entity_attributes": classes}


def with_attributes(attributes: Attributes, logits: np.ndarray, entity: WordEntity) -> WordEntity:
    """Give an entity the likeliest value of each attribute, from the [L, classes] `logits` of its window."""
    parts = np.split(logits[list(entity.words)].mean(0), list(accumulate(class_counts(attributes)))[:-1])
    chosen = zip(attributes.items(), (int(part.argmax()) for part in parts), strict=True)
    return entity._replace(attributes=tuple((name, values[best - 1]) for (name, values), best in chosen if best))
