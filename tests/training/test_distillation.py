import itertools
import json
import re

import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import CORPUS, TEXTS, Killed, build, document, flags, keys, no_dropout, scramble
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel, BertTokenizer

from hf_w2fgn import (
    W2FGNProcessor,
    W2FGNTrainer,
    W2FGNTrainingArguments,
    W2NERModel,
    distill,
    load_pipeline,
    write_corpus,
)
from hf_w2fgn.core.decoding_lattice import legal_transitions
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.scheme_band import Band
from hf_w2fgn.training.data.windows import TARGETS, WindowDataset, training_windows
from hf_w2fgn.training.distillation import teacher as teaching
from hf_w2fgn.training.distillation.student import student_model, student_processor
from hf_w2fgn.training.distillation.teacher import Teacher
from hf_w2fgn.training.flags import DistillArguments

both = pytest.mark.parametrize("kind", ["w2ner", "fgn"])
QUICK = {"use_cpu": True, "disable_tqdm": True, "lstm_hidden_size": 32}


def teacher_of(checkpoint, weight=0.5, temperature=2.0):
    ner = load_pipeline(checkpoint, device="cpu")
    return Teacher(ner.model, ner.processor, DistillArguments(teacher_weight=weight, temperature=temperature))


def student_trainer(encoder, folder, teacher, kind="w2ner", **args):
    model, processor = build(encoder, kind=kind, use_glyphs=False, **no_dropout(kind))
    windows = training_windows(CORPUS[:4], processor, unlabeled=TEXTS[4:])
    args = W2FGNTrainingArguments(str(folder), use_cpu=True, disable_tqdm=True, save_strategy="no", **args)
    return W2FGNTrainer(model, args, train_dataset=windows, processing_class=processor, teacher=teacher)


@pytest.fixture
def teacher_rows(monkeypatch):
    rows, cells = [], Teacher.cells
    monkeypatch.setattr(Teacher, "cells", lambda self, batch: rows.extend(batch) or cells(self, batch))
    return rows


def test_a_crf_teacher_gives_its_marginals(encoder):
    corpus = [document("a b c", ("X", "a")), document("a")]
    model, processor = build(encoder, corpus, kind="fgn", use_glyphs=False)
    rows = [window.row for window in WindowDataset(corpus, processor).windows]
    with torch.no_grad():
        found = Teacher(scramble(model), processor, DistillArguments(teacher_weight=1, temperature=1)).probabilities(
            rows
        )
        emissions, steps = model(**processor.collate(rows)).logits, model.crf.transitions
    for index, length in enumerate([3, 1]):
        expected = torch.zeros(length, 5)
        for path in itertools.product(range(5), repeat=length):
            pairs = list(itertools.pairwise([-1, *path, -1]))
            if all(legal_transitions(5)[pair] for pair in pairs):
                score = emissions[index, range(length), path].sum() + sum(steps[pair] for pair in pairs)
                expected[range(length), path] += score.detach().exp()
        assert_close(found[index, :length], expected / expected.sum(-1, keepdim=True))


@both
def test_few_cells_are_kept_and_they_give_back_the_teachers_probabilities(encoder, checkpoint_of, tmp_path, kind):
    teacher = teacher_of(checkpoint_of(kind), temperature=1.0)
    trainer = student_trainer(encoder, tmp_path, teacher, kind)
    with teacher.teaching(trainer.train_dataset, trainer.args, trainer.accelerator), torch.no_grad():
        windows = list(map(trainer.train_dataset.__getitem__, range(6)))
        for window in windows:
            assert np.abs(window.targets - teacher.probabilities([window.row])[0].numpy()).max() < 0.0101
        kept = trainer.train_dataset.targets.file.places[:, 1].sum()
    assert 10 < kept < sum(window.targets[..., 0].size for window in windows) * (0.3 if kind == "w2ner" else 0.7)
    assert not list(tmp_path.iterdir())


@both
def test_a_window_without_its_full_stop_is_taught_what_the_teacher_read_with_it(encoder, checkpoint_of, tmp_path, kind):
    teacher = teacher_of(checkpoint_of(kind), temperature=1.0)
    trainer = student_trainer(encoder, tmp_path, teacher, kind)
    dataset = trainer.train_dataset = WindowDataset([], trainer.processing_class, unlabeled=[f"{TEXTS[0]} ."])
    dataset.vary(trainer.processing_class)
    with teacher.teaching(trainer.train_dataset, trainer.args, trainer.accelerator):
        shorter, dataset.epoch = dataset[0], 2
        plain, stored = dataset[0], len(dataset.targets.file.places)
    assert (len(shorter.row), stored) == (len(plain.row) - 1, 1)
    assert np.array_equal(shorter.targets, plain.targets[(slice(-1),) * teacher.model.label_axes])
    assert shorter.targets[..., 1:].max() > 0.5


@pytest.mark.parametrize("room", [16, 23, 40])
def test_a_window_too_long_for_the_teacher_is_taught_to_its_end_and_each_cell_once(checkpoint, monkeypatch, room):
    def probabilities(rows):  # each "in" spans to the word after it
        found = torch.zeros(len(rows), *[max(map(len, rows))] * 2, 3)
        found[..., 0] = 1
        for grid, row in zip(found, rows, strict=True):
            assert sum(len(word.pieces) for word in row) <= room
            for index in (index for index, word in enumerate(row[:-1]) if word.text.strip() == "in"):
                grid[index + 1, index] = torch.tensor([0.0, 0.0, 1.0])
        return found

    teacher = teacher_of(checkpoint)
    (row,) = teacher.processor.tokenize([["Pain", "in", "toes"] * 30])
    monkeypatch.setattr(teacher, "probabilities", probabilities)
    monkeypatch.setattr(type(teacher.processor), "room", room)
    assert sorted(teacher.cells([row])[0].tolist()) == [[index + 1, index, 0, 0, 1] for index in range(1, 90, 3)]


def test_an_unsure_teacher_keeps_only_its_likeliest_cells(encoder, monkeypatch):
    monkeypatch.setattr(teaching, "CELLS_PER_WORD", 1)
    model, processor = build(encoder)
    teacher = Teacher(scramble(model), processor, DistillArguments(teacher_weight=1, temperature=2))
    row = WindowDataset(CORPUS, processor).windows[0].row
    with torch.no_grad():
        expected = teacher.probabilities([row])[0, ..., 0].flatten().sort().values[:5]
        assert_close(torch.from_numpy(teacher.cells([row])[0][:, 2]), expected)


def test_the_loss_is_the_documented_formula(encoder, checkpoint, tmp_path):
    teacher = teacher_of(checkpoint, weight=0.3)
    trainer = student_trainer(encoder, tmp_path, teacher)
    scramble(trainer.model)
    with teacher.teaching(trainer.train_dataset, trainer.args, trainer.accelerator):
        windows = [trainer.train_dataset[index] for index in (0, 3, 5)]
    total = 0
    for window in windows:
        inputs = trainer.data_collator([window._replace(targets=None, annotated=True)])
        outputs, targets = trainer.model(**inputs), torch.from_numpy(window.targets)
        soft = (torch.xlogy(targets, targets) - targets * (outputs.logits[0] / 2).log_softmax(-1)).sum()
        total += 0.7 * window.annotated * outputs.loss * len(window.row) + 0.3 * 4 * soft
    batch = trainer.data_collator(windows)
    assert [window.annotated for window in windows] == [True, True, False] and TARGETS in batch
    assert_close(trainer.compute_loss(trainer.model, batch), total / sum(len(window.row) for window in windows))


@both
def test_the_student_learns_entities_that_only_the_teacher_knows(checkpoint_of, tmp_path, teacher_rows, kind):
    settings = {
        "train_file": Dataset.from_list(CORPUS[:1]),
        "unlabeled_file": TEXTS[1:4],
        "validation_share": 0,
        "save_strategy": "no",
    }
    settings |= {"num_train_epochs": 50, "learning_rate": 1e-3, "head_learning_rate": 2e-2, "tune_decoding": False}
    settings |= no_dropout(kind) | {"glyph_dropout": None}  # a student has no glyphs
    distill(checkpoint_of(kind), output_dir=tmp_path, layers=1, **QUICK | settings)
    student, teacher = (load_pipeline(name, device="cpu") for name in (tmp_path, checkpoint_of(kind)))
    assert list(map(keys, student(TEXTS[:4]))) == list(map(keys, teacher(TEXTS[:4])))
    assert all(student(TEXTS[:4])) and len(teacher_rows) == 4
    assert (student.model.fusion, student.model.encoder.config.num_hidden_layers) == (None, 1)


def test_the_command_resumes_without_running_the_teacher_again(
    w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch, teacher_rows, caplog
):
    (tmp_path / "notes.txt").write_text(f"Pain in the toes\n\n{TEXTS[0]}\n")
    settings = dict.fromkeys(["train_file", "validation_file", "test_file"], corpus_file)
    settings |= {"unlabeled_file": tmp_path / "notes.txt", "num_train_epochs": 2, "use_cpu": True}

    def run(name, *more):
        return w2fgn("distill", checkpoint, *flags(settings), "--output_dir", tmp_path / name, *more)

    def kill(self, args, state, *others, **kwargs):
        if state.global_step:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("hf_w2fgn.training.stopping.StopIfDiverged.on_step_begin", kill)
        run("cut")
    assert "temperature=1.0 (now 3.0)" in run("cut", "--resume_from_checkpoint", "--temperature=3")[2]
    assert "another teacher" in run("cut", "--resume_from_checkpoint", "--teacher_weight=0")[2]
    status, out, _ = run("cut", "--resume_from_checkpoint")
    assert (status, len(teacher_rows)) == (0, 7) and "1 unlabelled texts are also dev or test" in caplog.text
    assert re.search(
        r"teacher +student +change\ndev F1 +100.00 .*\ntest F1 .*\ncharacters per second .*\n.*\n.*MB", out
    )
    run("whole")
    cut, whole = (load_file(tmp_path / name / "checkpoint-2/model.safetensors") for name in ("cut", "whole"))
    assert_close(cut, whole, atol=0, rtol=0)

    config, results = (
        json.loads((tmp_path / "cut" / name).read_bytes()) for name in ("config.json", "all_results.json")
    )
    sizes = [config[f"{name}_size"] for name in ("lstm_hidden", "conv_hidden", "biaffine", "grid_mlp")]
    assert (sizes, config["encoder_config"]["num_hidden_layers"]) == ([256, 24, 96, 48], 2)
    assert results["student"]["eval_f1"] == results["eval_f1"]
    card = (tmp_path / "cut/README.md").read_text(encoding="utf-8")
    assert "w2fgn distill TEACHER " in card and "--unlabeled_file TEXTS" in card and "- Unlabelled texts: 1\n" in card
    assert "- Distilled from: a trained model in a local folder" in card and str(tmp_path.parent) not in card


def test_a_teacher_weight_of_0_never_runs_the_teacher(checkpoint, tmp_path, teacher_rows, caplog):
    settings = {
        "train_file": Dataset.from_list(CORPUS),
        "validation_share": 0,
        "unlabeled_file": TEXTS,
        "num_train_epochs": 1,
    }
    distill(checkpoint, output_dir=tmp_path, teacher_weight=0, temperature=2, **QUICK | settings)
    assert "the unlabelled texts are not used" in caplog.text
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert not teacher_rows and "Distilled" not in card and "Unlabelled" not in card


def test_a_student_does_not_inherit_what_was_tuned_for_its_teacher(checkpoint, tmp_path):
    theirs = W2FGNProcessor.from_pretrained(checkpoint, threshold=0.9, allow_gaps=False, calibration=[2.0, 1.0])
    theirs.save_pretrained(tmp_path)
    ours = student_processor(str(tmp_path), theirs, None, CORPUS, {})
    assert ours.decoding() == Decoding()


def test_a_student_with_another_tokenizer_may_have_longer_windows_than_its_teacher(checkpoint, tmp_path):
    vocabulary = {piece: index for index, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "abcdef"])}
    BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path / "other")
    config = AutoConfig.for_model("distilbert", vocab_size=6, dim=8, n_heads=2, hidden_dim=8, n_layers=3)
    AutoModel.from_config(config).save_pretrained(tmp_path / "other")
    settings = {
        "train_file": Dataset.from_list(CORPUS),
        "validation_share": 0,
        "unlabeled_file": ["abcdef " * 20],
        "max_steps": 1,
    }
    distill(checkpoint, output_dir=tmp_path / "out", student=tmp_path / "other", layers=2, **QUICK | settings)
    ner = load_pipeline(tmp_path / "out")
    assert (ner.model.encoder.config.n_layers, len(ner.processor.tokenizer)) == (2, 6)


@pytest.mark.parametrize("family", ["bert", "roberta", "deberta-v2", "modernbert"])
def test_the_students_encoder_is_the_teachers_first_layers(family):
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "pad_token_id": 0}
    encoder_config = AutoConfig.for_model(family, num_hidden_layers=4, **sizes)
    teacher = W2NERModel(W2NERModel.config_class(encoder_config=encoder_config, entity_types=["A"], biaffine_size=4))
    inputs = {"input_ids": torch.tensor([[5, 6, 7, 0]]), "attention_mask": torch.tensor([[1, 1, 1, 0]])}
    theirs, ours = (
        model.eval().encoder(**inputs, output_hidden_states=True).hidden_states
        for model in (teacher, student_model(teacher, None, 3, {}))
    )
    assert len(ours) == 4
    assert_close(ours[:3], theirs[:3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": 5}, "has 4 layers"),
        ({"layers": 0}, "layers must be"),
        ({"teacher_weight": 2}, "from 0 to 1"),
        ({"temperature": 0}, "more than 0"),
        ({"tiny": True, "layers": 2}, "Remove --layers"),
        ({"tiny": True, "copies": -1}, "copies must be"),
        ({"copies": 2}, "needs --tiny"),
        ({"word_rule": "spaces"}, "Unknown flag or stray value: --word_rule"),
        ({"as_tokenized": True}, "Unknown flag or stray value: --as_tokenized"),
        ({"use_bilstm": False}, "not a setting of w2ner"),
        ({"train_file": "new.jsonl"}, "types that the teacher lacks: New"),
        ({"unlabeled_file": "absent.txt"}, "absent.txt"),
        ({"output_dir": "teacher", "overwrite_output_dir": True}, "would replace its teacher"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(
    w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch, change, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "teacher").symlink_to(checkpoint)
    write_corpus([document("a", ("New", "a"))], "new.jsonl")
    status, out, err = w2fgn("distill", checkpoint, *flags({"train_file": corpus_file, "output_dir": "out"} | change))
    assert (status, out, (tmp_path / "out").exists()) == (2, "", False)
    assert message in err.splitlines()[-1]


def test_unknown_keywords_are_refused_and_the_help_names_real_flags(w2fgn, checkpoint, tmp_path):
    with pytest.raises(InputError, match="no setting epochs"):
        distill(checkpoint, output_dir=tmp_path, epochs=3)
    short, everything = (w2fgn("distill", name)[1] for name in ("--help", "--help_all"))
    assert set(re.findall(r"--\w+", short)) - set(re.findall(r"--\w+", everything)) == {"--help_all"}


@pytest.mark.parametrize("held_back", [True, False])
def test_a_teacher_is_scored_only_on_documents_that_it_did_not_train_on(w2fgn, encoder, tmp_path, held_back):
    corpus = [document(f"{letter} lives in Oslo", ("LOC", "Oslo")) for letter in "abcdefghjkmpqrtuwxyz"]
    write_corpus(corpus, tmp_path / "all.jsonl")
    settings = QUICK | {"train_file": tmp_path / "all.jsonl", "max_steps": 1}
    teacher = {"model_name_or_path": encoder, "output_dir": tmp_path / "teacher", "validation_share": 0.1 * held_back}
    assert w2fgn("train", *flags(settings | teacher), "--seed=7")[0] == 0
    result = distill(tmp_path / "teacher", output_dir=tmp_path / "student", **settings)
    assert ("eval_f1" in result["teacher"]) == held_back
    records = [json.loads((tmp_path / role / "training_record.json").read_bytes()) for role in ("teacher", "student")]
    assert (len({record["hashes"]["training data"] for record in records}) == 1) == held_back


@pytest.mark.parametrize(
    ("config", "settings", "band"),
    [
        ({"use_band": False}, {}, Band()),
        ({"use_band": True}, {}, Band()),
        ({"max_entity_length": 30, "max_entity_gap": 20}, {}, Band.of(30, 20)),
        ({"use_band": False}, {"max_entity_length": 40, "max_entity_gap": 9}, Band.of(40, 9)),
    ],
)
def test_a_student_has_its_teachers_band_or_none(encoder, config, settings, band):
    student = student_model(build(encoder, **config)[0], None, 1, settings)
    student.config.make_room_for([])
    assert student.config.band == band
