import json
import pickle
import re

import pytest
import torch
from datasets import Dataset
from helpers import CORPUS, TEXTS, Killed, assert_same_entities, document, flags, keys, run_python
from safetensors.torch import load_file
from torch.nn import functional
from torch.testing import assert_close

from hf_w2fgn import distill, export_model, load_pipeline
from hf_w2fgn.core.configuration_tiny import TinyEncoderConfig
from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.modeling_tiny import ResidualConvolution, TinyEncoder
from hf_w2fgn.core.text_batches import TINY_BUDGET
from hf_w2fgn.training.distillation.copies import varied_copies
from hf_w2fgn.training.distillation.tiny import main_directions, tiny_model

QUICK = {"tiny": True, "use_cpu": True, "disable_tqdm": True, "validation_share": 0, "save_strategy": "no"}


@pytest.fixture(scope="module")
def student(checkpoint_of, tmp_path_factory):
    """Only the first text is annotated."""
    folder, train = tmp_path_factory.mktemp("tiny"), Dataset.from_list(CORPUS[:1])
    settings = {"unlabeled_file": TEXTS[1:4], "copies": 1, "num_train_epochs": 120, "tune_decoding": False}
    settings |= {"learning_rate": 1e-2, "head_learning_rate": 2e-2}
    distill(checkpoint_of("fgn"), output_dir=folder, train_file=train, **QUICK | settings)
    return folder


@pytest.mark.parametrize("dilation", [1, 4])
@pytest.mark.parametrize("length", [1, 3, 11])
def test_a_layer_is_a_dilated_convolution(dilation, length):
    layer, states = ResidualConvolution(width=6, dilation=dilation, dropout=0.0), torch.randn(2, length, 6)
    kernel = layer.linear.weight.unflatten(1, (3, 6)).mT
    literal = functional.conv1d(layer.norm(states).mT, kernel, layer.linear.bias, padding=dilation, dilation=dilation)
    assert_close(layer(states, torch.ones(2, length, 1)), states + literal.mT.relu())


def test_padding_changes_nothing():
    encoder, ids = TinyEncoder(TinyEncoderConfig(vocab_size=9, hidden_size=8)).eval(), torch.randint(9, (1, 12))
    padded = encoder(ids, torch.arange(12)[None] < 5).last_hidden_state
    assert_close(padded[:, :5], encoder(ids[:, :5]).last_hidden_state)


def test_the_embeddings_keep_their_main_directions():
    wide = torch.randn(400, 128) @ torch.randn(128, 300) + 5
    before, after = (torch.pdist(vectors) for vectors in (wide, main_directions(wide)))
    assert main_directions(wide).shape == (400, 128)
    assert_close(after / after.mean(), before / before.mean(), atol=1e-3, rtol=0)


def test_it_learns_entities_that_only_the_teacher_knows(student, checkpoint_of):
    ner, teacher = (load_pipeline(name, device="cpu") for name in (student, checkpoint_of("fgn")))
    assert list(map(keys, ner(TEXTS[:4]))) == list(map(keys, teacher(TEXTS[:4]))) and all(ner(TEXTS[:4]))
    assert pickle.loads(pickle.dumps(ner))(TEXTS) == ner(TEXTS)
    card = (student / "README.md").read_text(encoding="utf-8")
    assert "model-labelled: 7\n" in card and "4 new convolutions" in card
    with pytest.raises(InputError, match="no layers to keep"):
        distill(
            student,
            output_dir=student.with_name("next"),
            train_file=Dataset.from_list(CORPUS[:1]),
            **QUICK | {"tiny": False},
        )


@pytest.mark.heavy
def test_it_loads_by_its_own_code_and_exports(student, tmp_path):
    wanted = load_pipeline(student, device="cpu")(TEXTS)
    code = (
        "import json, sys; sys.modules['hf_w2fgn'] = None; from transformers import pipeline; "
        f"print(json.dumps(pipeline('ner', model={str(student)!r}, trust_remote_code=True, device='cpu')({TEXTS!r})))"
    )
    assert_same_entities(json.loads(run_python("-c", code, cwd=tmp_path, HF_HOME=str(tmp_path))), wanted)
    export_model(student, tmp_path / "export", quantize="int8", validation=CORPUS[:4])
    exported = load_pipeline(tmp_path / "export")
    assert list(map(keys, exported(TEXTS[:4]))) == list(map(keys, wanted[:4]))
    assert exported.budget.pieces == TINY_BUDGET.pieces


@pytest.mark.parametrize(
    ("entities", "head"),
    [([("LOC", "a b")], "fgn"), ([("LOC", "a b"), ("LOC", "b")], "w2ner"), ([("LOC", "a", "c")], "w2ner")],
)
def test_its_head_is_the_cheapest_that_holds_the_entities(checkpoint, entities, head):
    teacher = load_pipeline(checkpoint, device="cpu").model
    teacher.set_attributes({"negated": [True]})
    teacher.set_relations({"near": [["LOC", "LOC"]]})
    config = tiny_model(teacher, None, list(read_documents([document("a b c", *entities)])), {}).config
    assert (config.model_type, config.attributes, config.relations) == (
        head,
        {"negated": [True]},
        teacher.config.relations,
    )


def test_copies_vary_mentions_and_words_by_the_seed(checkpoint):
    ner = load_pipeline(checkpoint, device="cpu")
    corpus = list(read_documents([document("1 11 2", ("LOC", "11")), document("3 33 a", ("LOC", "33"))]))
    settings = {"count": 60, "processor": ner.processor, "embeddings": ner.model.get_input_embeddings().weight.detach()}
    copies = varied_copies(corpus, seed=0, **settings)
    assert {*copies[:60]} == {"1 11 2", "1 33 2"}
    assert all(re.fullmatch(r"3 (11|33) [^\W\d]+", text) for text in copies[60:])
    assert 1 <= sum(text[-2:] != " a" for text in copies[60:]) < 30
    assert varied_copies(corpus, seed=0, **settings) == copies != varied_copies(corpus, seed=1, **settings)


def test_the_command_resumes_to_the_same_weights(w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch):
    settings = dict.fromkeys(["train_file", "validation_file"], corpus_file) | {"num_train_epochs": 2, "copies": 1}

    def run(name, *more):
        return w2fgn(
            "distill", checkpoint, "--tiny", "--use_cpu", *flags(settings), "--output_dir", tmp_path / name, *more
        )

    def kill(self, args, state, *others, **kwargs):
        if state.global_step:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("hf_w2fgn.training.stopping.StopIfDiverged.on_step_begin", kill)
        run("cut")
    assert run("cut", "--resume_from_checkpoint")[0] == run("whole")[0] == 0
    cut, whole = (load_file(tmp_path / name / "checkpoint-2/model.safetensors") for name in ("cut", "whole"))
    assert_close(cut, whole, atol=0, rtol=0)
    card = (tmp_path / "cut/README.md").read_text(encoding="utf-8")
    assert "--tiny" in card and "--learning_rate" not in card and "0.003" in card
