"""What users of transformers do with any model: `datasets.map`, a collator, its own Trainer, a loss, peft."""

import copy

import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import FLAT_CORPUS, KINDS, TEXTS, assert_same_entities, build, no_dropout, scramble, with_all_heads
from peft import LoraConfig, PeftModel, get_peft_model
from torch.testing import assert_close
from transformers import Trainer, TrainingArguments

from hf_w2fgn import W2FGNCollator, W2FGNTrainer, W2FGNTrainingArguments, load_corpus, load_pipeline
from hf_w2fgn.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:A window's grid", "ignore:'pin_memory'")
both = pytest.mark.parametrize("kind", ["w2ner", "fgn"])
SETTINGS = {"use_cpu": True, "disable_tqdm": True, "per_device_train_batch_size": 3, "per_device_eval_batch_size": 4}
SETTINGS |= {"num_train_epochs": 1, "learning_rate": 1e-2, "warmup_steps": 0, "save_strategy": "no"}


def setup(encoder, kind, heads=True):
    if heads:
        return with_all_heads(encoder, kind)
    return *build(encoder, FLAT_CORPUS, kind=kind, **no_dropout(kind)), FLAT_CORPUS


def stock_trainer(model, processor, corpus, folder, options=(), **settings):
    rows, args = load_corpus(corpus).map(processor), TrainingArguments(str(folder), **SETTINGS | settings)
    return Trainer(model, args, W2FGNCollator(processor), rows, rows, processor, **dict(options))


def our_trainer(model, processor, corpus, folder, options=(), **settings):
    args = W2FGNTrainingArguments(str(folder), **SETTINGS | settings, joint_training=True, head_learning_rate=1e-2)
    return W2FGNTrainer(model, args, W2FGNCollator(processor), corpus, None, processor, **dict(options))


def changed_layers(model, start):
    return {name.split(".")[0] for name, weight in model.state_dict().items() if not weight.equal(start[name])}


WAYS = {
    "records": lambda data, processor: data.map(processor),
    "batches": lambda data, processor: data.map(processor, batched=True, batch_size=1, writer_batch_size=1),
    "tensors": lambda data, processor: data.map(processor).with_format("torch"),
    "a text": lambda data, processor: data.map(lambda row: processor(row["text"], row["entities"], padding=False)),
    "padded": lambda data, processor: data.map(lambda rows: processor(rows["text"], rows["entities"]), batched=True),
}


@pytest.mark.parametrize("way", WAYS)
@both
def test_mapped_rows_collate_to_the_processors_own_batch(encoder, kind, way):
    _, processor, corpus = setup(encoder, kind)
    corpus = [{"text": "", "entities": []}, *corpus]  # the first row must settle the type of every column
    rows = WAYS[way](load_corpus(corpus), processor).remove_columns("entities")
    expected = processor([row["text"] for row in corpus], [row["entities"] for row in corpus])
    assert_close(W2FGNCollator(processor)(list(rows)), dict(expected), atol=0, rtol=0)
    assert (expected["relation_targets"] == 1).any() and (expected["entity_attributes"] == 1).any()


def test_a_data_set_holds_characters_and_a_batch_bytes(encoder):
    _, processor, corpus = setup(encoder, "fgn", heads=False)
    row = load_corpus(corpus).map(processor)[2]
    assert row["glyphs"] == list(TEXTS[2]) and W2FGNCollator(processor)([row])["glyphs"].dtype == torch.uint8
    assert "labels" not in Dataset.from_dict({"text": TEXTS}).map(processor).column_names


@pytest.mark.parametrize("record", [{"entities": None}, {"entities": [], "annotated_types": ["LOC"]}])
def test_incomplete_labels_are_not_taught_as_complete(encoder, record):
    with pytest.raises(InputError, match="W2FGNTrainer"):
        build(encoder)[1]({"text": "Oslo"} | record)


def test_an_entity_beyond_the_band_is_reported(encoder):
    with pytest.warns(UserWarning, match="cannot learn 1 entities"):
        build(encoder, max_entity_length=3)[1](FLAT_CORPUS[5])


def test_the_collator_refuses_what_it_cannot_pad(encoder):
    processor = build(encoder)[1]
    with pytest.raises(InputError, match=r"dataset\.map\(processor\)"):
        W2FGNCollator(processor)(FLAT_CORPUS)
    with pytest.raises(InputError, match="column 'ward'"):
        W2FGNCollator(processor)([{**processor(FLAT_CORPUS[0]), "ward": "A"}])


@pytest.mark.parametrize("heads", [False, True])
@both
def test_trainer_evaluates_keeps_the_best_and_predicts(encoder, tmp_path, kind, heads):
    model, processor, corpus = setup(encoder, kind, heads)
    scramble(model)

    def compute_metrics(prediction):
        return {"rows": len(processor.post_process_entities(prediction.predictions, TEXTS))}

    settings = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    settings |= {"eval_do_concat_batches": kind == "fgn", "learning_rate": 1e-4}
    trainer = stock_trainer(model, processor, corpus, tmp_path, {"compute_metrics": compute_metrics}, **settings)
    trainer.train()
    metrics = trainer.evaluate()
    assert (metrics["eval_loss"], metrics["eval_rows"]) == (trainer.state.best_metric, 6)

    predictions = trainer.predict(Dataset.from_dict({"text": TEXTS}).map(processor)).predictions
    found, tagged = processor.post_process_entities(predictions, TEXTS), load_pipeline(tmp_path / "checkpoint-2")(TEXTS)
    assert any(found)
    assert_same_entities(found, tagged, 1e-4)
    for name, read in {"attributes": dict, "relations": len}.items():
        ours, theirs = ([read(entity.get(name, {})) for row in side for entity in row] for side in (found, tagged))
        assert ours == theirs
    with pytest.raises(InputError, match="not from this text"):
        processor.post_process_entities(predictions, TEXTS[:4])


def test_our_trainer_takes_mapped_rows_as_it_takes_records(encoder, tmp_path):
    def weights(change):
        model, processor, corpus = setup(encoder, "fgn")
        our_trainer(model, processor, change(load_corpus(corpus), processor), tmp_path).train()
        return model.state_dict()

    assert_close(weights(WAYS["records"]), weights(lambda data, processor: data), atol=0, rtol=0)


def of_logits(outputs, labels, num_items_in_batch):
    return 0 * outputs.logits.sum()


@pytest.mark.parametrize("make", [stock_trainer, our_trainer])
@both
def test_under_a_users_loss_the_other_heads_learn_as_they_would_have(encoder, tmp_path, kind, make):
    def trained(loss):
        model, processor, corpus = setup(encoder, kind)
        settings = {"max_steps": 1, "optim": "sgd", "max_grad_norm": 0}
        make(model, processor, corpus, tmp_path, {"compute_loss_func": loss}, **settings).train()
        return model

    def adding_it(outputs, labels, num_items_in_batch):
        return of_logits(outputs, labels, num_items_in_batch) + outputs.auxiliary_loss

    usual, *others = map(trained, (None, of_logits, adding_it))
    start = setup(encoder, kind)[0].state_dict()
    for model in others:
        assert {"attribute_head", "relation_head", "encoder"} <= changed_layers(model, start)
        for name in ("attribute_head", "relation_head"):
            assert_close(getattr(model, name).state_dict(), getattr(usual, name).state_dict())


@pytest.mark.heavy
def test_they_learn_in_a_compiled_model_too(encoder):
    model, processor, corpus = setup(encoder, "fgn")
    inputs = {**processor(corpus[0]["text"], corpus[0]["entities"]), "labels": None}
    gradients = [
        torch.autograd.grad(run(**inputs).logits.sum(), model.attribute_head.weight)[0]
        for run in (model, torch.compile(model, backend="aot_eager"))
    ]
    assert gradients[0].any()
    assert_close(*gradients)


def test_in_float16_a_loss_that_leaves_the_other_heads_out_is_refused(encoder):
    model, processor, corpus = setup(encoder, "fgn")
    inputs = processor(corpus[0]["text"], corpus[0]["entities"])
    with torch.autocast("cpu", torch.float16):
        leaving, adding = model(**inputs), model(**inputs)
    (adding.logits.sum() + adding.auxiliary_loss).backward()
    assert model.attribute_head.weight.grad.any()
    with pytest.raises(InputError, match="auxiliary_loss"):
        leaving.logits.sum().backward()


@pytest.mark.parametrize(("dropped", "word"), [("entity_attributes", "attributes"), ("relation_targets", "relations")])
def test_labels_from_a_processor_that_lacks_a_head_are_refused(encoder, dropped, word):
    model, processor, corpus = setup(encoder, "w2ner")
    with pytest.raises(InputError, match=f"no {word} to learn"):
        model(**{**processor(corpus[0]["text"], corpus[0]["entities"]), dropped: None})


@pytest.mark.parametrize("kind", KINDS)
def test_embeddings_can_stand_for_the_ids(encoder, kind):
    model, processor, corpus = setup(encoder, kind)
    inputs = processor(["a b " * 30, *TEXTS], [[], *(row["entities"] for row in corpus)])
    expected = scramble(model).eval()(**inputs)
    embeddings = model.get_input_embeddings()(inputs.pop("input_ids"))
    outputs = model(**inputs, inputs_embeds=embeddings)
    assert_close(dict(outputs), dict(expected))
    assert torch.autograd.grad(outputs.loss, embeddings)[0].any()
    assert embeddings.shape[-1] == model.config.hidden_size and "hidden_size" not in model.config.to_dict()


@pytest.mark.parametrize("kind", ["fgn", "glyph_w2ner"])
def test_the_slice_attentions_are_the_weights_of_the_fusion(encoder, kind):
    model, processor = build(encoder, kind=kind)
    inputs, seen = processor(TEXTS * 3), []
    scramble(model).eval().fusion.register_forward_hook(lambda module, args, output: seen.append(output))
    weights = model(**inputs, output_attentions=True).slice_attentions
    assert_close(weights.sum(-1), inputs["word_mask"].float())
    words, shapes, fused = seen[0].tensor_split([32, 96], -1)
    products = torch.einsum("bln,blnc,blng->blcg", weights, *model.fusion.window(words, shapes))
    assert_close(products.flatten(2), fused, atol=1e-3, rtol=1e-4)
    assert model(**inputs).slice_attentions is None


@pytest.mark.parametrize("heads", [False, True])
@both
def test_peft_for_token_classification_trains_the_whole_head(encoder, tmp_path, kind, heads):
    model, processor, corpus = setup(encoder, kind, heads)
    start, head = copy.deepcopy(model.state_dict()), model.head_modules()
    adapted = get_peft_model(model, LoraConfig(task_type="TOKEN_CLS", target_modules=["value"], modules_to_save=head))
    trainer = stock_trainer(adapted, processor, corpus, tmp_path)
    trainer.train()
    trainer.save_model()
    assert np.isfinite(trainer.evaluate()["eval_loss"])
    loaded = PeftModel.from_pretrained(setup(encoder, kind, heads)[0], tmp_path).merge_and_unload()
    assert_close(loaded.eval()(**processor(TEXTS)).logits, adapted(**processor(TEXTS)).logits, atol=1e-4, rtol=0)
    end = loaded.state_dict()
    assert [name for name in end if end[name].equal(start[name]) and not name.startswith("encoder.")] == []
    assert "encoder" in changed_layers(loaded, start)


def test_a_run_with_adapters_and_relations_resumes(encoder, tmp_path):
    settings = {"lora_rank": 2, "save_strategy": "epoch"}
    (first := our_trainer(*setup(encoder, "w2ner"), tmp_path, **settings)).train()
    (again := our_trainer(*setup(encoder, "w2ner"), tmp_path, **settings)).train(resume_from_checkpoint=True)
    assert_close(again.model.state_dict(), first.model.state_dict())


@pytest.mark.parametrize("make", [stock_trainer, our_trainer])
@pytest.mark.parametrize("task_type", ["TOKEN_CLS", None])
@both
def test_a_head_that_peft_has_frozen_is_refused(encoder, tmp_path, kind, task_type, make):
    model, processor, corpus = setup(encoder, kind, heads=False)
    adapted = get_peft_model(model, LoraConfig(task_type=task_type, target_modules=["value"]))
    with pytest.raises(InputError, match=r"frozen the head's .*bilstm.* modules_to_save=model\.head_modules\(\)"):
        make(adapted, processor, corpus, tmp_path).train()
    assert adapted.eval()(**processor(TEXTS)).logits.isfinite().all()
