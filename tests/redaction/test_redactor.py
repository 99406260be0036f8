import pickle
import random
import re
import traceback

import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import random_corpus
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

from hf_w2fgn import evaluate_entities, load_terms, redact, redact_batches
from hf_w2fgn.core.documents import read_document
from hf_w2fgn.redaction import redactor
from hf_w2fgn.redaction.identifiers import Identifier, merge
from hf_w2fgn.redaction.models import whole_words
from hf_w2fgn.redaction.replacing import Replacement


def known(text, **cells):
    return redact({"text": text, **cells}, known=list(cells))["text"]


@pytest.fixture
def staff(tmp_path):
    (path := tmp_path / "staff.txt").write_text(
        "May\nBill\nOkafor\nAna Chen\nChen Valley\nLI\n张伟\n", encoding="utf-8"
    )
    return path


@pytest.fixture
def with_model(monkeypatch):
    """A model that finds the first of each value."""

    class Finder:
        kinds = ["PER"]

        def __init__(self, values, *args, **kwargs):
            self.values = values

        def find(self, texts):
            for text in texts:
                yield [Identifier(at := text.index(value), at + len(value), "PER") for value in self.values]

    monkeypatch.setattr(redactor, "open_model", Finder)


@pytest.fixture(scope="module")
def classifier(encoder, tmp_path_factory):
    """It takes every token for a name."""
    labels = dict(enumerate(["O", "B-PER", "I-PER"]))
    model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=labels)
    with torch.no_grad():
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor([0.0, -0.5, -0.5]))
    model.save_pretrained(folder := tmp_path_factory.mktemp("classifier"))
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("text", "cells", "wanted"),
    [
        ("JOHN SMITH; smith, john; johnsmith", {"name": "John Smith"}, "[NAME_1]; [NAME_2], [NAME_3]; [NAME_1]"),
        ("Smi-\nth's Smithy, Jose2", {"name": "Smith, José"}, "[NAME_1]'s Smithy, [NAME_2]2"),
        ("John Q. Li took a Q-tip; LI", {"name": "John Q. Li"}, "[NAME_1] took a Q-tip; [NAME_2]"),
        ("neither x nor a y", {"name": "Nora"}, "neither x nor a y"),
        ("12 mg de la 12 Calle de la Paz", {"home": "12 Calle de la Paz"}, "12 mg de la [HOME_1]"),
        ("王小明，小明，王先生，非王小明，王者", {"姓名": "王小明"}, "[姓名_1]，[姓名_2]，[姓名_3]，非[姓名_1]，王者"),
        ("住朝阳区", {"home": "北京市朝阳区建国路88号"}, "住[HOME_1]"),
        ("x48213;0048213;482-13;482\n13;148213", {"mrn": 48213.0}, "x[MRN_1];[MRN_2];[MRN_1];[MRN_1];148213"),
        ("1000 mg for 1000", {"mrn": "1000"}, "1000 mg for [MRN_1]"),
        ("Ann and Bo", {"kin": ["Ann", None, "Bo"], "name": None}, "[KIN_1] and [KIN_2]"),
        ("[NAME_1] met Ann", {"name": "Ann"}, "[NAME_1] met [NAME_2]"),
    ],
)
def test_a_rows_own_values(text, cells, wanted):
    assert known(text, **cells) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Bill said she may pay the bill to May", "[NAME_1] said she may pay the bill to [NAME_2]"),
        ("per dr bill and okafor, Li, 张伟", "per dr [NAME_1] and [NAME_2], [NAME_3], [NAME_4]"),
        ("Dr. Chen at Ana Chen Valley", "Dr. [NAME_1] at [NAME_2]"),
    ],
)
def test_a_list_of_staff(staff, text, wanted):
    assert redact(text, terms=staff) == redact(text, terms=load_terms(staff)) == wanted


def test_what_is_found_once_goes_everywhere(with_model):
    text = "May Okafor, 53, H. MAY OKAFOR may come. May\nOkafor: 53 kg, H 2. MRN 48213. Again 48213."
    assert redact(text, ["May Okafor", "53", "H"]) == (
        "[PER_1], [PER_2], [PER_3]. [PER_1] may come. [PER_1]: 53 kg, H 2. MRN [ID_1]. Again [ID_1]."
    )


def test_of_two_that_overlap_both_go(with_model):
    assert redact("seen by Ann May 3, 2020 today", ["Ann May"]) == "seen by [DATE_1] today"


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [("to O'Neil's", "Nei", "O'Neil"), ("a Smith-Jones b", "Smith", "Smith-Jones"), ("见王伟A12来", "伟A", "伟A12")],
)
def test_no_word_is_half_removed(text, part, whole):
    ((start, end, _),) = whole_words(text, [Identifier(at := text.index(part), at + len(part), "PER")])
    assert text[start:end] == whole


def test_a_classifier_reads_the_whole_of_a_long_text(classifier):
    texts = ["numbness in fingers " * 400 + "end", "", "左手"]
    assert redact(texts, classifier) == ["[PER_1]", "", "[PER_1]"]
    assert redact(texts, pipeline("ner", model=str(classifier), device="cpu"), threshold=0.6) == texts


@pytest.mark.slow
def test_a_trained_classifier_finds_a_name_at_the_end_of_a_long_text():
    text = "She slept well and took her tablets. " * 200 + "Her son John Okafor-Smith came."
    assert redact(text, "dslim/bert-base-NER") == text.replace("John Okafor-Smith", "[PER_1]")


def test_an_encoder_with_no_trained_head_is_refused(encoder):
    with pytest.raises(ValueError, match="no trained weights"):
        redact("Ann", encoder)


@pytest.mark.filterwarnings("ignore:A window's grid", "ignore:A text seems")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_our_models_entities_all_go(checkpoint_of, kind):
    from hf_w2fgn import load_pipeline

    ner, text = load_pipeline(checkpoint_of(kind)), "Numbness in fingers and toes"
    entities = ner(text, threshold=0.01)
    (moved,) = redact([{"text": text, "entities": entities}], checkpoint_of(kind), threshold=0.01, keep="entities")
    assert entities
    assert all(re.fullmatch(r"(\[\w+\] ?)+", entity["word"]) for entity in moved["entities"])
    assert redact(text, ner) == redact(text, checkpoint_of(kind))


def test_only_the_text_and_the_row_are_given():
    frame = pd.DataFrame({"id": ["Ann-1"], "Name": ["Ann"], "note": ["Ann on 3/14/2020"], "row": [7]})
    options = {"known": "name", "text_column": "note"}
    assert redact(frame, **options) == [{"row": 1, "text": "[NAME_1] on [DATE_1]"}]
    assert redact(frame, keep=["id", "row"], exclude_types=["date"], **options) == [
        {"row": 1, "id": "Ann-1", "source_row": 7, "text": "[NAME_1] on 3/14/2020"}
    ]
    assert next(redact(iter(["a@example.org"]), patterns_only=True)) == "[EMAIL_1]"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Nothing here would find names"),
        ({"known": "name", "exclude_types": ["NAME"]}, "Nothing here would find names"),
        ({"known": "name", "patterns_only": True}, "cannot go with"),
        ({"known": "nome"}, 'no column "nome"'),
        ({"known": "name", "keep": "TEXT"}, "is what gets redacted"),
        ({"known": "name", "exclude_types": ["DAET"]}, "No source finds DAET"),
        ({"known": "name", "threshold": 0.5}, "need --model"),
    ],
)
def test_it_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        redact({"text": "Ann", "name": "Ann"}, **options)


@pytest.mark.parametrize(
    "given", [None, b"Okafor", {"text": "Okafor", "entities": [{"word": "Okafor"}]}, "Okafor\ud800"]
)
def test_no_error_quotes_a_text(given):
    with pytest.raises(ValueError, match="Text 2") as caught:
        redact(["fine", given], patterns_only=True, keep="entities")
    assert "Okafor" not in "".join(traceback.format_exception(caught.value))


def test_a_model_that_fails_passes_nothing_on(with_model, monkeypatch):
    monkeypatch.setattr(redactor.open_model, "find", lambda self, texts: {}[texts[0]])
    with pytest.raises(ValueError, match=r"failed on texts 1 to 1 \(KeyError\)") as caught:
        redact("Okafor".upper(), [])
    assert "OKAFOR" not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(KeyError):
        redact("Okafor", [], show_originals=True)


def test_annotations_move_and_lose_what_could_quote_the_text():
    person = {"entity_group": "P", "start": 0, "end": 3, "code": "Ann", "attributes": {"norm": "Ann", "family": True}}
    link = {"type": "of", "entity_group": "P", "start": 0, "end": 3, "word": "Ann"}
    rash = {"entity_group": "S", "start": 12, "end": 16, "code": "R21", "note": "Ann's", "relations": [link]}
    row = {"text": "Ann Lee has rash", "name": "Ann Lee", "entities": [person, rash], "annotated_types": ["S"]}
    moved = redact(row, known="name", keep="entities")
    assert "Ann" not in str(moved)
    first, second = moved["entities"]
    assert (first["word"], first["attributes"], moved["annotated_types"]) == ("[NAME_1]", {"family": True}, ["S"])
    assert (second["word"], second["code"], second["relations"][0]["spans"]) == ("rash", "R21", first["spans"])


@pytest.mark.parametrize("seed", range(20))
def test_moved_entities_against_moving_each_character(seed):
    rng = random.Random(seed)
    for document in map(read_document, random_corpus(seed)):
        text, starts = document.text, rng.sample(range(len(document.text)), min(3, len(document.text)))
        found = merge(Identifier(start, min(start + rng.randint(1, 6), len(text)), "X") for start in starts)
        replacement, places, size = Replacement(text, found), [], 0
        tags = iter(re.findall(r"\[X_\d\]", replacement.text))
        for offset in range(len(text)):
            inside = next((one for one in found if one.start <= offset < one.end), None)
            if inside is None or inside.start == offset:
                place = range(size, size := size + (len(next(tags)) if inside else 1))
            places.append(place)

        def visible(offsets, new=replacement.text):
            return frozenset(offset for offset in offsets if not new[offset].isspace())

        wanted = {
            (entity.label, visible(new for span in entity.spans for old in range(*span) for new in places[old]))
            for entity in document.entities
        }
        moved = replacement.moved(document).entities
        assert {(one.label, visible(at for span in one.spans for at in range(*span))) for one in moved} == wanted


def test_batches(staff):
    table = pa.table({"id": [7, 8], "name": ["Ann", None], "note": ["Ann saw Okafor", None]})
    function = redact_batches(text_column="note", known="name", keep="id", terms=staff, input_schema=table.schema)
    staff.unlink()
    function = pickle.loads(pickle.dumps(function))
    wanted = [{"id": 7, "text": "[NAME_1] saw [NAME_2]"}, {"id": 8, "text": None}]
    assert function(table).to_pylist() == pa.Table.from_batches(function(table.to_batches())).to_pylist() == wanted
    assert function(table.slice(0, 0)).schema == function.schema
    with pytest.raises(ValueError, match="Nothing here"):
        redact_batches()


def test_batches_with_a_model(classifier):
    assert redact_batches(classifier)({"text": ["toes"], "id": ["Ann"]}).to_pylist() == [{"text": "[PER_1]"}]


def test_leaks_ignore_types_and_boundaries():
    def entities(*spans):
        return [{"entity_group": label, "start": start, "end": end} for label, start, end in spans]

    gold = [
        {"text": "Lee, Ann is ok", "entities": entities(("P", 0, 8))},
        {"text": "Bo Li", "entities": entities(("P", 0, 5))},
    ]
    found = [entities(("A", 0, 3), ("B", 5, 11)), entities(("P", 0, 4))]
    assert evaluate_entities(found, gold)["leaks"] == {
        "covered": 0.5,
        "documents_without_leak": 0.5,
        "other_text_removed": 0.5,
        "by_type": {"P": {"gold": 2, "covered": 1}},
    }
