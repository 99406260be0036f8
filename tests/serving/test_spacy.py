import json
import multiprocessing
import shutil
import tomllib
from functools import partial
from threading import Timer

import pytest
import spacy
import torch
from helpers import CORPUS, ROOT, TEXTS, assert_same_entities, document, run_python
from servers import PATIENCE
from spacy.pipeline import merge_entities
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

import hf_w2fgn.serving.spacy_component  # noqa: F401 (a source tree that is not installed has no entry point)
from hf_w2fgn import load_corpus, load_pipeline
from hf_w2fgn.core.documents import read_entities
from hf_w2fgn.core.errors import InputError

EXPORT = ROOT / "tests/formats/exports/1"


def pipeline(model, language="en", **config):
    nlp = spacy.blank(language)
    nlp.add_pipe("w2fgn", config={"model": str(model), **config})
    return nlp


def named(spans):
    return [(span.label_, span.text) for span in spans]


def test_every_entity_is_a_span_and_a_flat_set_is_ents(checkpoint, ner):
    nlp = pipeline(checkpoint)
    made = nlp(TEXTS[0])
    for doc in (made, *DocBin().from_bytes(DocBin(docs=[made]).to_bytes()).get_docs(nlp.vocab)):
        group = doc.spans["w2fgn"]
        assert_same_entities([[span._.w2fgn for span in group]], [ner(TEXTS[0])])
        assert list(group.attrs["scores"]) == [span._.w2fgn["score"] for span in group]
        assert [part.text for part in group[1]._.w2fgn_fragments] == ["Numbness in", "toes"]
        assert group[1]._.w2fgn_fragments[0]._.w2fgn["word"] == "Numbness in toes"
        assert named(doc.ents) == [("Symptom", "Numbness in fingers"), ("Body", "toes")]
        assert (doc.ents[1]._.w2fgn["word"], doc[:1]._.w2fgn, group.attrs["misaligned"]) == ("toes", None, 0)


def test_pipe_batches_and_takes_the_options(checkpoint, ner, monkeypatch):
    nlp = pipeline(checkpoint, "zh", ignore_labels=["ORG"], spans_key="sc")
    tagger, sizes = nlp.get_pipe("w2fgn").load().tagger, []
    start = tagger.start
    monkeypatch.setattr(
        tagger, "start", lambda arrays, search: sizes.append(len(arrays["word_mask"])) or start(arrays, search)
    )
    texts = [*TEXTS[1:3] * 3, ""]
    found = [[span._.w2fgn for span in doc.spans["sc"]] for doc in nlp.pipe(texts, batch_size=4)]
    assert_same_entities(found, ner(texts, ignore_labels=["ORG"]))
    assert sizes == [4, 2]


def test_an_entity_inside_a_token_is_kept_and_counted():
    nlp = pipeline("unused")
    entities = [entity | {"score": 0.5, "attributes": {"negated": True}} for entity in CORPUS[1]["entities"]]
    with pytest.warns(UserWarning, match="inside a spaCy token"):
        doc = nlp.get_pipe("w2fgn").annotate(nlp.make_doc(TEXTS[1]), read_entities(entities, TEXTS[1]))
    group = doc.spans["w2fgn"]
    assert (group.attrs["misaligned"], [span._.w2fgn for span in group]) == (2, entities)


@pytest.mark.parametrize(("overwrite", "first"), [(False, ("OLD", "Pain")), (True, ("X", "Pain in"))])
def test_entities_of_earlier_components(overwrite, first):
    nlp = pipeline("unused", overwrite_ents=overwrite)
    doc = nlp.make_doc(TEXTS[5])
    doc.ents = [Span(doc, 0, 1, "OLD")]
    entities = [e | {"score": 1.0} for e in document(TEXTS[5], ("X", "Pain in"), ("X", "knee"))["entities"]]
    assert named(nlp.get_pipe("w2fgn").annotate(doc, read_entities(entities, doc.text)).ents) == [first, ("X", "knee")]


def annotated(nlp, row, *types):
    """What a component for each of the types would make of the row's text, one after another."""
    doc = nlp.make_doc(row["text"])
    for name, label in zip(nlp.pipe_names, types, strict=True):
        entities = [entity | {"score": 0.5} for entity in row["entities"] if entity["entity_group"] == label]
        nlp.get_pipe(name).annotate(doc, read_entities(entities, doc.text))
    return doc


def two_components(second_key="w2fgn"):
    nlp = pipeline("unused")
    nlp.add_pipe("w2fgn", name="second", config={"model": "unused", "spans_key": second_key})
    return nlp


def through_docbin(doc, **options):
    return next(DocBin(**options).from_bytes(DocBin(docs=[doc], **options).to_bytes()).get_docs(doc.vocab))


def assert_true_records(doc, expected):
    """Each of our spans has a record, and the record's offsets lead to its own words."""
    assert sorted(record["word"] for record in doc._.w2fgn) == sorted(entity["word"] for entity in expected)
    for record in doc._.w2fgn:
        assert " ".join(doc.text[start:end] for start, end in record["spans"]) == record["word"]
    for span in [*doc.ents, *(span for group in doc.spans.values() for span in group)]:
        record = span._.w2fgn
        assert (record["entity_group"], record["start"], record["end"]) == (span.label_, span.start_char, span.end_char)
        assert " ".join(part.text for part in span._.w2fgn_fragments) == record["word"]


@pytest.mark.parametrize("second_key", ["w2fgn", "other"])
def test_records_outlive_a_second_component_joining_and_saving(second_key):
    nlp, entities = two_components(second_key), CORPUS[0]["entities"]
    doc = annotated(nlp, CORPUS[0], "Body", "Symptom")
    joined = Doc.from_docs([nlp.make_doc("First"), doc, doc])
    assert named(doc.ents) == [("Body", "fingers"), ("Body", "toes")]
    for version in (doc, through_docbin(doc), doc.copy()):
        assert_true_records(version, entities)
    for version in (joined, Doc(nlp.vocab).from_bytes(joined.to_bytes()), through_docbin(joined, store_user_data=True)):
        assert_true_records(version, entities * 2)
    assert_true_records(nlp.get_pipe("w2fgn").annotate(joined, []), entities * 2)
    bare = Doc.from_docs([through_docbin(doc)])
    with pytest.raises(InputError, match="gaps are unknown"):
        [span._.w2fgn_fragments for span in bare.spans[second_key]]


def test_joined_docs_are_read_as_a_corpus_with_their_gaps_or_refused(tmp_path):
    doc = annotated(two_components(), CORPUS[0], "Body", "Symptom")
    for kept in (True, False):
        DocBin(docs=[Doc.from_docs([doc, doc])], store_user_data=kept).to_disk(tmp_path / f"{kept}.spacy")
    words = [entity["word"] for entity in load_corpus(tmp_path / "True.spacy")[0]["entities"]]
    assert words == [entity["word"] for entity in CORPUS[0]["entities"]] * 2
    with pytest.raises(InputError, match="lost their gaps"):
        load_corpus(tmp_path / "False.spacy")


@pytest.mark.filterwarnings("ignore:Some entities start or end inside")
def test_offsets_outlive_merged_tokens():
    nlp = two_components()
    doc = annotated(nlp, CORPUS[0], "Symptom", "Body")
    before = doc._.w2fgn
    assert len(merge_entities(doc)) == 3 and doc._.w2fgn == before
    assert [span._.w2fgn["word"] for span in doc.ents] == ["Numbness in fingers", "toes"]
    group = nlp.get_pipe("second").annotate(doc, []).spans["w2fgn"]
    assert [span._.w2fgn for span in group] == before and group[-1].text == "toes"


def test_an_entity_of_another_component_on_our_tokens_has_no_record():
    made = annotated(pipeline("unused"), CORPUS[0], "Body")
    for doc in (made, through_docbin(made)):
        doc.ents = [Span(doc, 2, 4, "Body"), Span(doc, 4, 5, "OTHER")]
        assert [(span._.w2fgn, span._.w2fgn_fragments) for span in doc.ents] == [(None, [span]) for span in doc.ents]


def test_labels_and_scores(checkpoint):
    nlp = pipeline(checkpoint, ignore_labels=["Body"])
    assert nlp.pipe_labels == {"w2fgn": ["LOC", "ORG", "Symptom"]} and nlp.get_pipe("w2fgn")._model is None
    assert pipeline(EXPORT).pipe_labels == {"w2fgn": load_pipeline(EXPORT).processor.entity_types}
    scores = nlp.evaluate([Example(nlp.make_doc(TEXTS[0]), annotated(two_components(), CORPUS[0], "Symptom", "Body"))])
    assert [scores[name] for name in ("ents_p", "ents_r", "spans_w2fgn_p", "spans_w2fgn_r")] == [1, 0.5, 1, 0.5]
    assert scores["spans_w2fgn_per_type"]["Symptom"]["f"] == 1 and nlp.meta["labels"] == nlp.pipe_labels


@pytest.mark.process
@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="only a fork inherits torch's threads")
def test_several_processes_after_the_model_has_run(checkpoint, request):
    nlp, text = pipeline(checkpoint), f"{TEXTS[0]}. " * 20
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    expected = nlp(text)._.w2fgn
    watchdog = Timer(PATIENCE, lambda: [child.kill() for child in multiprocessing.active_children()])
    request.addfinalizer(watchdog.cancel)
    watchdog.start()
    assert_same_entities([doc._.w2fgn for doc in nlp.pipe([text] * 2, n_process=2, batch_size=1)], [expected] * 2, 1e-4)
    assert expected and torch.get_num_threads() == 2


@pytest.mark.process
def test_a_saved_pipeline_loads_through_the_entry_point_without_the_first_model(tmp_path):
    nlp = pipeline(shutil.copytree(EXPORT, tmp_path / "model"), threshold={"Body": 1.0})
    expected = [span.text for span in nlp(TEXTS[0]).ents]
    (tmp_path / "saved/w2fgn").mkdir(parents=True)
    (tmp_path / "saved/w2fgn/config.json").write_text("of an earlier checkpoint")
    nlp.to_disk(tmp_path / "saved")
    spacy.load(tmp_path / "saved").to_disk(tmp_path / "saved")
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "saved").rename(tmp_path / "moved")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["spacy_factories"]
    (tmp_path / "declared-1.dist-info").mkdir()
    (tmp_path / "declared-1.dist-info/entry_points.txt").write_text(f"[spacy_factories]\nw2fgn = {declared['w2fgn']}")
    code = f"import json, spacy; print(json.dumps([e.text for e in spacy.load('moved')({TEXTS[0]!r}).ents]))"
    assert json.loads(run_python("-c", code, cwd=tmp_path)) == expected != []


def test_tagged_docs_read_back_as_a_corpus(checkpoint, ner, tmp_path):
    DocBin(docs=pipeline(checkpoint).pipe(TEXTS[::5])).to_disk(tmp_path / "tagged.spacy")
    assert_same_entities(list(load_corpus(tmp_path / "tagged.spacy")["entities"]), ner(TEXTS[::5]))


def test_a_saved_checkpoint_keeps_thresholds_for_any_type_name(checkpoint, tmp_path):
    nlp = pipeline(checkpoint, threshold={"Body": 1.0})
    nlp.to_disk(tmp_path)
    assert (checkpoint / "training_args.bin").exists() and not (tmp_path / "w2fgn/training_args.bin").exists()
    assert named(spacy.load(tmp_path)(TEXTS[0]).ents) == [("Symptom", "Numbness in fingers")]
    config = pipeline("unused", threshold={"PER.NAM": 0.5, "症状": 0.2}).config
    assert type(config)().from_str(config.to_str())["components"] == config["components"]


def test_codes_are_kb_ids_and_relations_follow_their_entities(tmp_path):
    nlp, row = pipeline("unused"), document("aspirin 81 mg", ("Drug", "aspirin"), ("Dose", "81 mg"))
    row["entities"][0] |= {
        "code": "B01",
        "code_name": "salicylate",
        "relations": [{"type": "dose"} | row["entities"][1]],
    }
    doc = nlp.get_pipe("w2fgn").annotate(nlp.make_doc(row["text"]), read_entities(row["entities"], row["text"]))
    assert [span.kb_id_ for span in (*doc.ents, *doc.spans["w2fgn"])] == ["B01", ""] * 2
    joined = Doc.from_docs([nlp.make_doc("Take"), doc])
    assert [[span.text for span in spans] for spans in joined.ents[0]._.w2fgn_relations.values()] == [["81 mg"]]
    assert list(joined.ents[0]._.w2fgn_relations) == ["dose"] and joined.ents[1]._.w2fgn_relations == {}
    for token in joined.ents[1]:
        token.ent_kb_id_ = "Q1"  # as spaCy's entity linker does
    DocBin(docs=[joined], store_user_data=True).to_disk(tmp_path / "a.spacy")
    drug, dose = load_corpus(tmp_path / "a.spacy")[0]["entities"]
    assert (drug["code"], drug["code_name"], dose["code"]) == ("B01", "salicylate", "Q1")
    assert [(relation["type"], relation["spans"]) for relation in drug["relations"]] == [("dose", dose["spans"])]
