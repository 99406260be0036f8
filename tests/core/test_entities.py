import pytest
from helpers import document

from hf_w2fgn.core.decoding_candidates import Candidates, Found, SplitText
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.documents import read_document, read_entities
from hf_w2fgn.core.entities import WordEntity, entity_kinds, locate_entity
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_words import split_words

TEXT = "Numbness in fingers and toes"
WORDS = split_words(TEXT, "mixed")


def select_entities(found, **options):
    candidates = Candidates(SplitText(TEXT, WORDS, [], [range(len(WORDS))]), [Found(found)])
    return [entity.to_dict() for entity in candidates.entities(Decoding(**options))]


def test_the_public_form():
    assert select_entities([WordEntity((0, 1, 4), "Symptom", 0.97)]) == [
        {
            "entity_group": "Symptom",
            "score": 0.97,
            "word": "Numbness in toes",
            "start": 0,
            "end": 28,
            "spans": [[0, 11], [24, 28]],
        }
    ]


def test_fragments_are_sorted_trimmed_and_joined_over_white_space():
    given = [{"entity_group": "A", "spans": [[23, 28], [9, 12], [0, 8], [2, 4]]}]
    assert read_entities(given, TEXT)[0].spans == ((0, 11), (24, 28))


@pytest.mark.parametrize(
    "entity",
    [
        "A",
        {"start": 0, "end": 1},
        {"entity_group": "A"},
        {"entity_group": "A", "start": 0, "end": 29},
        {"entity_group": "A", "start": -1, "end": 2},
        {"entity_group": "A", "start": 2, "end": 2},
        {"entity_group": "A", "start": 8, "end": 9},
        {"entity_group": "A", "start": "0", "end": 2},
        {"entity_group": "A", "start": False, "end": True},
        {"entity_group": "A", "spans": [0, 2]},
        {"entity_group": "A", "start": 0, "end": 2, "score": "high"},
    ],
)
def test_bad_entities_are_refused(entity):
    with pytest.raises(InputError):
        read_entities([entity], TEXT)


def test_an_entity_inside_a_word_is_not_exact():
    whole, part = read_document(document(TEXT, ("A", "Numbness", "toes"), ("A", "in finger"))).entities
    assert locate_entity(whole, WORDS) == (WordEntity((0, 4), "A"), True)
    assert locate_entity(part, WORDS) == (WordEntity((1, 2), "A"), False)


def test_selection():
    found = [WordEntity((0, 1, 4), "A", 0.9), WordEntity((4,), "B", 0.8), WordEntity((2,), "B", 0.5)]

    def words(**options):
        return [entity["word"] for entity in select_entities(found, **options)]

    assert words() == ["Numbness in toes", "fingers", "toes"]
    assert words(threshold=0.8) == ["Numbness in toes", "toes"]
    assert words(allow_overlaps=False) == ["Numbness in toes", "fingers"]


def test_kinds():
    entities = read_document(document(TEXT, ("A", "Numbness in", "toes"), ("B", "fingers"), ("B", "toes"))).entities
    assert entity_kinds(entities) == ["discontinuous", "flat", "nested"]
