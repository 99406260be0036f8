"""Tiny encoders, models and corpora that the tests share."""

import copy
import os
import random
import string
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from transformers import BertConfig, BertModel, BertTokenizer, TrainerCallback

from hf_w2fgn import FGNModel, W2FGNProcessor, W2FGNTrainer, W2FGNTrainingArguments, W2NERModel
from hf_w2fgn.core.decoding_options import Search
from hf_w2fgn.core.decoding_outputs import pick_outputs
from hf_w2fgn.core.documents import read_document, read_key

ROOT = Path(__file__).parent.parent
_SAVED_ENCODERS, _BUILT = set(), {}

SIZES = {
    "lstm_hidden_size": 32,
    "conv_hidden_size": 12,
    "biaffine_size": 16,
    "grid_mlp_size": 20,
    "distance_embedding_size": 6,
    "region_embedding_size": 4,
}
NO_DROPOUT = {"word_dropout": 0.0, "channel_dropout": 0.0, "output_dropout": 0.0}

# Each kind of model, with its class and tiny settings. The contract tests run on all of them.
KINDS = {
    "w2ner": (W2NERModel, SIZES),
    "glyph_w2ner": (W2NERModel, SIZES | {"use_glyphs": True}),
    "fgn": (FGNModel, {"lstm_hidden_size": 24}),
}


def no_dropout(kind):
    return {name: 0.0 for name in KINDS[kind][0].config_class.settings() if name.endswith("_dropout")}


def document(text, *entities):
    """Each entity is a type and then its fragments, each of which occurs once in the text."""
    made = [
        {"entity_group": label, "spans": [(text.index(part), text.index(part) + len(part)) for part in parts]}
        for label, *parts in entities
    ]
    return read_document({"text": text, "entities": made}).to_dict()


CORPUS = [
    document(
        "Numbness in fingers and toes",
        ("Symptom", "Numbness in fingers"),
        ("Symptom", "Numbness in", "toes"),
        ("Body", "fingers"),
        ("Body", "toes"),
    ),
    document("她在南京大学读书。", ("ORG", "南京大学"), ("LOC", "南京")),
    document("左手和右脚麻木", ("Symptom", "左手", "麻木"), ("Symptom", "右脚麻木")),
    document("Mira lives in Oslo.", ("LOC", "Oslo")),
    document("Nothing to report."),
    document("Pain in the knee since Monday", ("Symptom", "Pain in the knee"), ("Body", "knee")),
]
TEXTS = [row["text"] for row in CORPUS]

# What a CRF is taught of each text of CORPUS.
FLAT_WORDS = [["Numbness in fingers", "toes"], ["南京大学"], ["右脚麻木"], ["Oslo"], [], ["Pain in the knee"]]
FLAT_CORPUS = [
    row | {"entities": [entity for entity in row["entities"] if entity["word"] in words]}
    for row, words in zip(CORPUS, FLAT_WORDS, strict=True)
]


def summary(corpus):
    return [(row["text"], [(e["entity_group"], e["word"]) for e in row["entities"]]) for row in corpus]


def keys(entities):
    return [read_key(entity) for entity in entities]


def assert_same_entities(left, right, tolerance=1e-5):
    assert [keys(row) for row in left] == [keys(row) for row in right]
    scores = [[entity["score"] for row in side for entity in row] for side in (left, right)]
    assert scores[0] == pytest.approx(scores[1], abs=tolerance)


def decode(scheme, outputs, lengths, **search):
    """Each row's entities, from a model's whole outputs."""
    search = Search.of(**search)
    return scheme.decode(pick_outputs(outputs, lengths, search), lengths, [search] * len(lengths))


def data_path(*parts):
    if "W2FGN_TEST_DATA" not in os.environ:
        pytest.skip("W2FGN_TEST_DATA does not name the folder of corpora and parity vectors")
    return Path(os.environ["W2FGN_TEST_DATA"], *parts)


def save_encoder(folder, layers=4):
    """Of the capitals, its vocabulary has only those that start a known word."""
    letters = string.ascii_lowercase + string.digits
    known = {word for text in TEXTS for word in (text.replace(".", "").split() if text.isascii() else text)}
    pieces = sorted({*letters, *(f"##{letter}" for letter in letters), *".,!?[]\"'", *known})
    vocabulary = {piece: i for i, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces])}
    BertTokenizer(vocab=vocabulary, do_lower_case=False, model_max_length=64).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    BertModel(config).save_pretrained(folder)
    _SAVED_ENCODERS.add(folder)
    return folder


def build(encoder, corpus=CORPUS, processor_options=(), kind="w2ner", **config):
    """A fresh model and its processor. Copying them takes a seventh as long as building them, so each is built once."""
    request = encoder, corpus, processor_options, kind, config
    if encoder not in _SAVED_ENCODERS or not isinstance(corpus, list):  # the repr would not tell them apart
        return _build(*request)
    if (key := repr(request)) not in _BUILT:
        _BUILT[key] = _build(*request), torch.get_rng_state()
    pair, random_state = _BUILT[key]
    torch.manual_seed(0)  # for an accelerator
    torch.set_rng_state(random_state)
    return copy.deepcopy(pair)


def _build(encoder, corpus, processor_options, kind, config):
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, corpus, **dict(processor_options))
    torch.manual_seed(0)
    model_class, sizes = KINDS[kind]
    model = model_class.from_encoder_pretrained(encoder, processor.entity_types, **sizes | config)
    return model, processor.adapt_to(model.config)


def with_all_heads(encoder, kind):
    """A model with attributes and relations and no dropout, its processor, and a corpus that teaches all of these."""
    corpus = copy.deepcopy(FLAT_CORPUS)
    symptom, body = corpus[0]["entities"]
    symptom |= {"attributes": {"negated": True}, "relations": [{"type": "site", **body}]}
    heads = {"attributes": {"negated": [True]}, "relations": {"site": [["Symptom", "Body"]]}}
    return *build(encoder, corpus, kind=kind, **no_dropout(kind) | heads), corpus


def scramble(model):
    """Move the head off its start, where several layers are zero and every cell is NONE."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith("encoder."):
                parameter.normal_(std=0.3)
    return model


def make_trainer(
    encoder, folder, train=CORPUS, dev=CORPUS, config=(), processor_options=(), callbacks=None, kind="w2ner", **args
):
    model, processor = build(encoder, train, processor_options, kind, **dict(config))
    defaults = {"num_train_epochs": 2, "per_device_train_batch_size": 2, "disable_tqdm": True, "use_cpu": True}
    arguments = W2FGNTrainingArguments(str(folder), **defaults | args)
    return W2FGNTrainer(
        model, arguments, train_dataset=train, eval_dataset=dev, processing_class=processor, callbacks=callbacks
    )


class Killed(Exception):
    pass


class KillAt(TrainerCallback):
    def __init__(self, step):
        self.step = step

    def on_step_begin(self, args, state, control, **kwargs):
        if state.global_step == self.step:
            raise Killed


def trained(*args, **kwargs):
    trainer = make_trainer(*args, **kwargs)
    trainer.train()
    return trainer


def assert_same_weights(left, right, tolerance=0.0):
    assert_close(left.model.state_dict(), right.model.state_dict(), atol=tolerance, rtol=0)


def moved(trainer, start):
    """Which of the encoder and the head have left their starting weights."""
    changed = [name for name, value in trainer.model.state_dict().items() if not value.equal(start[name])]
    return {"encoder" if name.startswith("encoder.") else "head" for name in changed}


def random_corpus(seed, documents=8):
    """Awkward texts, with entities that overlap, have gaps and end inside words."""
    generator = random.Random(seed)
    parts = [
        "pain",
        "X9",
        "左",
        "膝",
        "😀",
        "𠮷",
        "e\u0301",
        "=1",
        "<b>",
        '"',
        ",",
        "\\n",
        "#",
        " ",
        " ",
        "  ",
        "\n",
        "\r\n",
        "\t",
    ]
    corpus = []
    for number in range(documents):
        text = "a" + "".join(generator.choices(parts, k=generator.randrange(14)))
        entities = []
        for _ in range(generator.randrange(4)):
            cuts = sorted(
                generator.sample(range(len(text) + 1), 4 if len(text) > 4 and generator.random() < 0.3 else 2)
            )
            spans = list(zip(cuts[::2], cuts[1::2], strict=True))
            if any(text[start:end].strip() for start, end in spans):
                entities.append({"entity_group": generator.choice(["A", "b-c", "症状"]), "spans": spans})
        corpus.append(read_document({"id": f"d{number}", "text": text, "entities": entities}).to_dict())
    return corpus


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def run_python(*argv, cwd, **variables):
    """Run a new interpreter on the CPU, with these environment variables, and return what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, argv)],
        cwd=cwd,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout
