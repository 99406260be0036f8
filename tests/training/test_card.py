import html
import re

import pytest
from helpers import CORPUS, FLAT_CORPUS, TEXTS, KillAt, Killed, build, document, make_trainer, trained
from huggingface_hub import ModelCard
from transformers import AutoConfig, AutoModel

from hf_w2fgn import W2FGNProcessor, W2FGNTrainer, W2FGNTrainingArguments, W2NERModel
from hf_w2fgn.hub.card import MARK, model_card
from hf_w2fgn.hub.language import guess_languages


def test_the_card_scores_the_saved_weights_even_after_resuming(encoder, tmp_path, monkeypatch, capsys):
    # The highest loss counts as best here, so the run ends on the weights from before the kill.
    settings = {"kind": "fgn", "config": {"use_glyphs": False, "use_bilstm": False}, "num_train_epochs": 8}
    settings |= {"metric_for_best_model": "loss", "greater_is_better": True, "head_learning_rate": 0.05}
    with pytest.raises(Killed):
        trained(encoder, tmp_path, callbacks=[KillAt(4)], **settings)
    trainer = trained(encoder, tmp_path, resume_from_checkpoint="latest", **settings)
    trainer.save_model()
    card = ModelCard.load(tmp_path / "README.md")
    logged = [row["eval_f1"] for row in trainer.state.log_history if "eval_f1" in row]
    assert trainer.state.best_global_step == 3 and logged[0] != logged[-1]
    assert [row.metric_value for row in card.data.eval_results if row.metric_type == "f1"] == [round(logged[0], 4)]
    assert (card.data.language, card.data.base_model) == (["zh", "en"], None)
    assert re.search(r"\| Symptom \|( [\d.]+ \|){3} 5 \|", card.text)
    assert not [text for text in (*TEXTS, str(tmp_path), str(encoder)) if text in card.content]

    monkeypatch.chdir(tmp_path)
    capsys.readouterr()
    exec(card.text.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("[")


def test_base_model_is_the_encoders_hub_id(encoder, monkeypatch):
    for auto in (AutoConfig, AutoModel):
        monkeypatch.setattr(auto, "from_pretrained", lambda _, load=auto.from_pretrained, **kw: load(encoder, **kw))
    config = W2NERModel.from_encoder_pretrained("lab/bert", ["A"]).config
    assert ModelCard(model_card(config.from_dict(config.to_dict()))).data.base_model == "lab/bert"


@pytest.mark.parametrize(
    ("options", "claim"),
    [
        (
            {},
            "[W2NER](https://arxiv.org/abs/2112.10070) model, trained to find flat, nested and discontinuous entities",
        ),
        ({"train": FLAT_CORPUS, "tune_decoding": False}, "2112.10070) model, trained to find flat entities"),
        (
            {"kind": "fgn", "config": {"use_glyphs": False, "use_bilstm": False}},
            "a CRF on a pretrained encoder, trained",
        ),
    ],
)
def test_a_card_claims_only_what_was_trained(encoder, tmp_path, options, claim):
    trainer = trained(encoder, tmp_path, dev=None, max_steps=1, save_strategy="no", freeze_encoder=True, **options)
    trainer.create_model_card()
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert claim in card and "| `num_train_epochs` | `0.33` |" in card
    assert not re.search(r"(?<!w2)fgn|`learning_rate`|Continued", card, re.IGNORECASE)


@pytest.mark.parametrize(("name", "origin"), [(None, "a trained model in a local folder"), ("lab/ner", "lab/ner")])
def test_a_continued_runs_card_says_where_it_came_from(checkpoint, tmp_path, name, origin):
    model, processor = W2NERModel.from_pretrained(checkpoint), W2FGNProcessor.from_pretrained(checkpoint)
    model.config.name_or_path = name or model.config.name_or_path
    args = W2FGNTrainingArguments(str(tmp_path), max_steps=1, save_strategy="no", use_cpu=True)
    trainer = W2FGNTrainer(model, args, train_dataset=CORPUS, processing_class=processor)
    trainer.train()
    trainer.create_model_card()
    card = ModelCard.load(tmp_path / "README.md")
    assert f"- Continued from: {origin}\n" in card.text and str(checkpoint) not in card.content
    assert card.data.base_model == name


def test_labels_stay_text(encoder):
    labels = ["<script>", "BODY_PART", "[a](b)", "_x_*y*", "a|b`c", "症状"]
    config = build(encoder, [document("a", *((label, "a") for label in labels))])[0].config
    line = re.search("Entity types: (.*)\\.", model_card(config))[1]
    assert html.unescape(line).split(", ") == labels
    assert not set(line.replace("BODY_PART", "")) & set("<>[]()_*|`")


def test_a_readme_without_the_mark_stays(encoder, tmp_path):
    trainer, path = make_trainer(encoder, tmp_path), tmp_path / "README.md"
    trainer.create_model_card(license="mit")
    trainer.save_model()
    assert ModelCard.load(path).data.license == "mit"
    path.write_bytes(edited := path.read_bytes().replace(MARK.encode(), b"My notes"))
    trainer.save_model()
    assert path.read_bytes() == edited


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("患者在IBM工作三年。", ["zh"]),
        ("She has pain in the knee.", ["en"]),
        ("東京大学に行きました。", []),
        ("Sie hat Schmerzen in dem Knie.", []),
    ],
)
def test_languages(text, languages):
    assert guess_languages([text]) == languages


@pytest.mark.parametrize(("threads", "words"), [(1, "1 CPU thread"), (2, "2 CPU threads")])
def test_a_card_counts_the_threads(encoder, tmp_path, monkeypatch, threads, words):
    trainer = trained(encoder, tmp_path, max_steps=1)
    monkeypatch.setattr("torch.get_num_threads", lambda: threads)
    trainer.create_model_card()
    assert f" minutes on {words}\n" in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("copies", "settings", "chosen"),
    [
        (10, {}, "the checkpoint and the threshold"),
        (1, {}, "the checkpoint"),
        (10, {"load_best_model_at_end": False}, "the threshold"),
        (10, {"load_best_model_at_end": False, "tune_decoding": False}, None),
    ],
)
def test_the_card_and_its_metadata_say_what_the_dev_data_chose(encoder, tmp_path, copies, settings, chosen):
    trainer = trained(encoder, tmp_path, dev=CORPUS * copies, num_train_epochs=1, **settings)
    trainer.predict(CORPUS)
    card, data = ModelCard(trainer.card.text()), "the validation data"
    data += f", which chose {chosen} and so is not held out" if chosen else ""
    assert f"Exact matches on {data}:" in card.text and "Exact matches on the test data:" in card.text
    names = {
        result.dataset_split: result.metric_name for result in card.data.eval_results if result.metric_type == "f1"
    }
    assert names == {"validation": chosen and f"f1 on {data}", "test": None}
