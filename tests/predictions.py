"""Made-up predictions, for the tests of scoring."""

import random
from dataclasses import replace
from itertools import permutations

from hf_w2fgn.core.documents import Document, read_entities
from hf_w2fgn.core.entities import Entity, Relation, make_entity


def perturbed(corpus, seed):
    generator = random.Random(seed)

    def change(entity):
        options = [{}, {}, {"entity_group": "A"}, {"spans": [[0, 1]]}, {"spans": [[entity["start"], entity["end"]]]}]
        return entity | generator.choice(options) | {"score": generator.randrange(41) / 40}

    return [[entity.to_dict() for entity in read_entities(map(change, row["entities"]), row["text"])] for row in corpus]


def entities(types, *relations):
    """An entity for each letter of `types` but "-". A relation is its subject's place, its type and its object's."""

    def of(subject):
        outgoing = ((name, target) for source, name, target in relations if source == subject)
        return tuple(Relation(name, types[at], "", ((2 * at, 2 * at + 1),)) for name, at in outgoing)

    return [Entity(label, ((2 * at, 2 * at + 1),), relations=of(at)) for at, label in enumerate(types) if label != "-"]


def random_side(generator):
    types = "".join(generator.choices("AB-", [6, 1, 1], k=4))
    pairs = generator.choices(list(permutations(range(4), 2)), k=generator.randrange(8))
    return types, [(source, generator.choice("rs"), target) for source, target in pairs]


def _dosed():
    text = "Took aspirin 81 mg @noon and naproxen 81 mg. No rash."

    def entity(label, word, score=0.9, **others):
        return make_entity(text, label, [(text.rindex(word), text.rindex(word) + len(word))], score, **others)

    def with_relations(subject, **objects):
        return replace(
            subject, relations=tuple(Relation(name, e.label, e.word, e.spans) for name, e in objects.items())
        )

    first, second, noon = (
        make_entity(text, "Dose", [(13, 18)], 0.6),
        entity("Dose", "81 mg"),
        entity("Frequency", "@noon"),
    )
    aspirin = entity("Drug", "aspirin", code="B01AC06", code_name="acetylsalicylic acid", code_score=0.8)
    name = "Rash and other nonspecific skin eruption, not elsewhere classified, of unspecified site"
    rash = entity("Symptom", "rash", attributes={"negated": True}, code="R21", code_name=name)
    drugs = with_relations(aspirin, dose=first, frequency=noon), with_relations(entity("Drug", "naproxen"), dose=second)
    return Document(text).with_entities([*drugs, first, second, noon, rash]).to_dict()


DOSED = _dosed()
