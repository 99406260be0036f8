import json
import shutil

import pytest
from helpers import ROOT, TEXTS, assert_same_entities, keys

from hf_w2fgn import W2FGNProcessor, load_pipeline, tune_model, write_corpus
from hf_w2fgn.core.errors import InputError

NEW_TEXTS = ["toes and Pain in Oslo", "左脚在南京麻木", "Mira Numbness knee to fingers", "大学右手", *TEXTS]


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_after_tuning_a_lower_threshold_finds_more(w2fgn, checkpoint_of, kind, corpus_file, tmp_path, caplog):
    status, output, _ = w2fgn("tune", checkpoint_of(kind), corpus_file, "--output_dir", tmp_path / "tuned", "--by_type")
    assert status == 0 and "(all)" in output and "Body has 3 dev entities" in caplog.text
    ner = load_pipeline(tmp_path / "tuned", device="cpu")
    assert ner.processor.threshold.keys() == {"Body", "LOC", "ORG", "Symptom"}
    everything = ner(NEW_TEXTS, threshold=0)
    assert sum(map(len, everything)) > sum(map(len, ner(NEW_TEXTS))) > 0
    for threshold in (0.05, 0.5, 0.95):
        expected = [[entity for entity in row if entity["score"] >= threshold] for row in everything]
        assert_same_entities(ner(NEW_TEXTS, threshold=threshold), expected)
    assert "## Tuning" in (tmp_path / "tuned/README.md").read_text(encoding="utf-8")


def test_a_type_that_is_not_named_keeps_the_checkpoints_threshold(checkpoint, w2fgn, tmp_path):
    ner = load_pipeline(checkpoint, device="cpu")
    ner.processor.threshold = {"Body": 1.0, "Symptom": 1.0}
    assert {entity["entity_group"] for entity in ner(TEXTS[0], threshold={"Body": 0.5})} == {"Body"}
    with pytest.raises(InputError, match="'body'"):
        ner(TEXTS[0], threshold={"body": 0.5})
    (tmp_path / "texts.txt").write_text(TEXTS[0])
    output = w2fgn("predict", checkpoint, "--threshold", "Body=1", "--threshold=LOC=0.2", tmp_path / "texts.txt")[1]
    assert {entity["entity_group"] for entity in json.loads(output)["entities"]} == {"Symptom"}


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_a_recall_is_reached_with_entities_that_the_network_all_but_rules_out(checkpoint_of, kind, tmp_path):
    ner = load_pipeline(checkpoint_of(kind), device="cpu")
    ner.processor.calibration = [1.0, 0.0]  # so that a score is the network's own probability
    rows = zip(NEW_TEXTS, ner(NEW_TEXTS, threshold=0), strict=True)
    dev = [{"text": text, "entities": [e for e in found if not 0.002 < e["score"] < 0.5]} for text, found in rows]
    assert any(entity["score"] < 0.001 for record in dev for entity in record["entities"])
    assert tune_model(checkpoint_of(kind), dev, tmp_path / "tuned", min_recall=1.0)["met"]
    for record, found in zip(dev, load_pipeline(tmp_path / "tuned", device="cpu")(NEW_TEXTS), strict=True):
        assert set(keys(record["entities"])) <= set(keys(found))


def test_an_aim_that_cannot_be_met_saves_nothing(w2fgn, checkpoint_of, corpus_file, tmp_path):
    flags = ["--output_dir", tmp_path / "tuned", "--min_recall=0.99", "--no_allow_overlaps"]
    status, output, log = w2fgn("tune", checkpoint_of("fgn"), corpus_file, *flags)
    assert status == 2 and "recall" in output and "cannot be met" in log and "--allow_overlaps" in log
    assert not (tmp_path / "tuned").exists()


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("nested_types", [None, {}])
def test_a_missed_recall_names_the_flag_if_some_nesting_is_ruled_out(checkpoint_of, nested_types, tmp_path):
    ner = load_pipeline(checkpoint_of("w2ner"), device="cpu")
    ner.processor.allow_overlaps, ner.processor.nested_types = True, nested_types
    ner.save_pretrained(tmp_path / "model")
    dev = [{"text": "Mira", "entities": [{"label": name, "start": 0, "end": 4} for name in ("Body", "LOC")]}]
    result = tune_model(tmp_path / "model", dev, tmp_path / "tuned", min_recall=1.0)
    assert not result["met"]
    assert ("--allow_overlaps" in result["notes"][-1]) == (nested_types is not None)


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("source", ["1/w2ner", "2/fgn", "exports/1"])
@pytest.mark.parametrize("in_place", [True, False])
def test_the_saved_model_scores_as_reported(source, in_place, tmp_path):
    model = shutil.copytree(ROOT / "tests/formats" / source, tmp_path / "model")
    dev = [json.loads((model / "entities.jsonl").read_bytes())]
    output = model if in_place else tmp_path / "tuned"
    before = {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}
    result = tune_model(model, dev, output, min_recall=0.3, allow_overlaps=True)
    ner = load_pipeline(output, device="cpu")
    assert (ner.processor.calibration, ner.processor.threshold) == (result["calibration"], result["threshold"])
    found = set(keys(ner(dev[0]["text"])))
    assert (len(found), len(found & set(keys(dev[0]["entities"])))) == (
        result["scores"]["predicted"],
        result["scores"]["correct"],
    )
    assert in_place or before == {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("source", ["1/w2ner", "2/fgn", "4/w2ner", "exports/1", "exports/2"])
def test_a_given_threshold_is_stored_and_finds_what_a_call_with_it_does(w2fgn, source, tmp_path):
    model = ROOT / "tests/formats" / source
    text = json.loads((model / "entities.jsonl").read_bytes())["text"]
    wanted = load_pipeline(model, device="cpu")(text, threshold=0.1, allow_overlaps=False)
    assert w2fgn("tune", model, "--threshold=0.1", "--no_allow_overlaps", "--output_dir", tmp_path / "new")[0] == 0
    assert load_pipeline(tmp_path / "new", device="cpu")(text) == wanted != []


@pytest.mark.filterwarnings("ignore:A window's grid")
def test_a_tuned_export_stays_in_the_format_that_its_own_code_reads(tmp_path):
    model = ROOT / "tests/formats/exports/1"
    tune_model(model, [json.loads((model / "entities.jsonl").read_bytes())], tmp_path / "new")
    old, new = (json.loads((folder / "my_ner/model/export.json").read_bytes()) for folder in (model, tmp_path / "new"))
    assert (new.keys(), new["processor"].keys(), new["export_version"]) == (old.keys(), old["processor"].keys(), 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "Give either"), (["dev", "--threshold=0.5"], "Give either")],
)
def test_it_takes_dev_data_or_a_threshold(w2fgn, checkpoint, tmp_path, flags, message):
    assert message in w2fgn("tune", checkpoint, *flags, "--output_dir", tmp_path / "new")[2]


def test_what_cannot_be_tuned_is_refused(w2fgn, checkpoint, corpus_file, tmp_path):
    write_corpus([{"text": "a", "entities": []}], tmp_path / "none.jsonl")
    assert "no entities" in w2fgn("tune", checkpoint, tmp_path / "none.jsonl", "--output_dir", tmp_path / "new")[2]
    assert "new or empty" in w2fgn("tune", checkpoint, corpus_file, "--output_dir", tmp_path)[2]


def store_threshold(way, source, corpus_file):
    output = source.with_name("tuned") if way == "tune anew" else source
    if way == "processor":
        W2FGNProcessor.from_pretrained(source, threshold={"LOC": 0.9}).save_pretrained(source)
    else:
        tune_model(source, corpus_file, output, by_type=True)
    assert "LOC" in load_pipeline(output).processor.threshold
    return output


@pytest.mark.parametrize("way", ["processor", "tune", "tune anew"])
def test_storing_a_threshold_keeps_edits_to_the_code(checkpoint, corpus_file, tmp_path, way):
    source = shutil.copytree(checkpoint, tmp_path / "model")
    for name in ("tagger.py", "modeling_w2ner.py", "processing_w2fgn.py", "mine.py"):
        with (source / name).open("a") as file:
            file.write("# mine\n")
    code, settings = {path.name: path.read_bytes() for path in source.glob("*.py")}, "processor_config.json"
    named = json.loads((source / settings).read_bytes())["auto_map"]
    output = store_threshold(way, source, corpus_file)
    assert {path.name: path.read_bytes() for path in output.glob("*.py")} == code
    assert json.loads((output / settings).read_bytes())["auto_map"] == named


@pytest.mark.parametrize("way", ["processor", "tune"])
def test_code_that_is_too_old_for_the_settings_is_set_aside(checkpoint, corpus_file, tmp_path, way):
    source = shutil.copytree(checkpoint, tmp_path / "model")
    path = source / "processor_config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 3}))
    (source / "modeling_w2ner.py").write_text("# mine")
    with pytest.warns(UserWarning, match="earlier_code"):
        store_threshold(way, source, corpus_file)
    assert (source / "earlier_code/modeling_w2ner.py").read_text() == "# mine"
    assert (source / "modeling_w2ner.py").read_bytes() == (checkpoint / "modeling_w2ner.py").read_bytes()
