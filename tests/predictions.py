"""Made-up predictions, for the tests of scoring."""

import random
from itertools import permutations

from hf_w2fgn.core.documents import read_entities
from hf_w2fgn.core.entities import Entity, Relation


def perturbed(corpus, seed):
    generator = random.Random(seed)

    def change(entity):
        options = [{}, {}, {"entity_group": "A"}, {"spans": [[0, 1]]}, {"spans": [[entity["start"], entity["end"]]]}]
        return entity | generator.choice(options) | {"score": generator.randrange(41) / 40}

    return [[own.to_dict() for own in read_entities(map(change, row["entities"]), row["text"])] for row in corpus]


def entities(types, *relations):
    """An entity for each letter of `types` but "-". A relation is its subject's place, its type and its object's."""

    def of(subject):
        own = ((name, target) for source, name, target in relations if source == subject)
        return tuple(Relation(name, types[at], "", ((2 * at, 2 * at + 1),)) for name, at in own)

    return [Entity(label, ((2 * at, 2 * at + 1),), relations=of(at)) for at, label in enumerate(types) if label != "-"]


def random_side(generator):
    types = "".join(generator.choices("AB-", [6, 1, 1], k=4))
    pairs = generator.choices(list(permutations(range(4), 2)), k=generator.randrange(8))
    return types, [(source, generator.choice("rs"), target) for source, target in pairs]
