import json
import shutil
import tomllib

import pytest
import spacy
from helpers import CORPUS, ROOT, TEXTS, assert_same_entities, document, run_python
from spacy.tokens import DocBin, Span

import hf_w2fgn.serving.spacy_component  # noqa: F401 (a source tree that is not installed has no entry point)
from hf_w2fgn import load_corpus
from hf_w2fgn.core.documents import read_entities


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
        assert named(doc.ents) == [("Symptom", "Numbness in fingers"), ("Body", "toes")]
        assert (doc.ents[1]._.w2fgn["word"], doc[:1]._.w2fgn, group.attrs["misaligned"]) == ("toes", None, 0)


def test_pipe_batches_and_takes_the_options(checkpoint, ner, monkeypatch):
    nlp = pipeline(checkpoint, "zh", ignore_labels=["ORG"], spans_key="sc")
    tagger, sizes = nlp.get_pipe("w2fgn").load().tagger, []
    run = tagger.run_batch
    monkeypatch.setattr(tagger, "run_batch", lambda rows, searches: sizes.append(len(rows)) or run(rows, searches))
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


@pytest.mark.process
def test_a_saved_pipeline_loads_through_the_entry_point_without_the_first_model(tmp_path):
    nlp = pipeline(shutil.copytree(ROOT / "tests/formats/exports/1", tmp_path / "model"), threshold={"Body": 1.0})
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
