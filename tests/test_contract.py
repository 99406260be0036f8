"""What every kind of model must do."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import (
    CORPUS,
    FLAT_CORPUS,
    KINDS,
    TEXTS,
    assert_same_entities,
    assert_same_weights,
    build,
    keys,
    no_dropout,
    run_python,
    scramble,
    trained,
)
from torch.testing import assert_close

from hf_w2fgn import W2FGNPipeline, W2FGNProcessor, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_words import split_words

AWKWARD = [
    "",
    " \t\r\n\u3000",
    "  Oslo\r\n\r\nOslo  ",
    "👨\u200d👩\u200d👧 in 🇳🇴 Oslo😀",
    "cafe\u0301 Z\u0351\u036b \u0301",
    "𠮷野家 𪚥\ue000 南京",
    "a\x00b\x07\x1b\u200bc\ufeff\ufffd",
    "[CLS] a [SEP] b [PAD]",
    "İß ﬁ ㍿ Ｏｓｌｏ",
    "before " + "x" * 5000 + " after",
    "Mira lives in Oslo. " * 200,
    "南京大学" * 300,
]

WITHOUT_THE_PACKAGE = """
for name in ("hf_w2fgn", "datasets", "accelerate"):
    sys.modules[name] = None  # importing it now raises
from transformers import AutoModel, AutoModelForTokenClassification, AutoProcessor, pipeline
import logging

class Complaints(logging.Handler):
    def emit(self, record):
        assert "model of type" not in record.getMessage(), record.getMessage()

logging.getLogger("transformers").addHandler(Complaints())
processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
for auto in (AutoModel, AutoModelForTokenClassification):
    model = auto.from_pretrained(folder, trust_remote_code=True)
    results.append(processor.post_process_entities(model(**processor(texts)), texts))
for task in ("token-classification", "ner"):
    ner = pipeline(task, model=folder, trust_remote_code=True)
    results.append(ner(texts))
ner.save_pretrained("again")
results.append(pipeline("token-classification", model="again", trust_remote_code=True, batch_size=2)(texts))
"""

WITH_THE_PACKAGE = """
from hf_w2fgn import FGNModel
from transformers import AutoModel, AutoModelForTokenClassification, AutoProcessor, pipeline
from transformers.pipelines import check_task

processor = AutoProcessor.from_pretrained(folder)
for auto in (AutoModel, AutoModelForTokenClassification):
    model = auto.from_pretrained(folder)
    assert all(type(part).__module__.startswith("hf_w2fgn.") for part in (model, processor))
    results.append(processor.post_process_entities(model(**processor(texts)), texts))
assert "transformers_modules" not in sys.modules
results.append(pipeline("token-classification", model=folder, trust_remote_code=True)(texts))
assert "W2FGN" not in str(check_task("token-classification"))
"""


@pytest.fixture(
    scope="module", params=[pytest.param(kind, marks=[pytest.mark.heavy] * (kind == "glyph_w2ner")) for kind in KINDS]
)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def checkpoint(checkpoint_of, kind):
    return checkpoint_of(kind)


@pytest.fixture(scope="module")
def ner(checkpoint):
    return load_pipeline(checkpoint, device="cpu")


@pytest.fixture
def taught(kind):
    return [row["entities"] for row in (FLAT_CORPUS if kind == "fgn" else CORPUS)]


@pytest.fixture(scope="module")
def tag_every_word(encoder, kind):
    """A real model whose weights are set so that it finds each word as an entity, and nothing else."""
    model, processor = build(encoder, kind=kind, **({} if kind == "fgn" else {"dilations": [1]}))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith(("encoder.", "fusion.")):
                parameter.zero_()
        if kind == "fgn":
            model.classifier.bias[model.config.label2id["S-Body"]] = 5.0
        else:
            model.pairs.distance.weight[19, 0] = 10.0
            model.projection.linear.weight[0, 0] = 1.0
            model.convolutions.layers[0].weight[0, 0, 1, 1] = 1.0
            model.predictor.cell_mlp.linear.weight[0, 0] = 1.0
            model.predictor.classifier.weight[2, 0] = 1.0
            model.predictor.classifier.bias[0] = 1.0
    return W2FGNPipeline(model, processor, device="cpu")


def test_a_tiny_corpus_is_learned(ner, taught):
    found = ner(TEXTS)
    assert json.loads(json.dumps(found)) == found
    assert all(0.5 < entity.pop("score") <= 1 for row in found for entity in row)
    assert found == taught


def test_post_processing_gives_the_entities(ner):
    outputs = ner.model(**ner.processor(TEXTS))
    assert outputs.logits.shape[-1] == len(ner.model.config.id2label)
    assert_same_entities(ner.processor.post_process_entities(outputs, TEXTS), ner(TEXTS))
    with pytest.raises(InputError, match="not from this text"):
        ner.processor.post_process_entities(outputs, TEXTS[:2])


@pytest.mark.filterwarnings("ignore:A word has more than")
@pytest.mark.parametrize("text", AWKWARD, ids=range(len(AWKWARD)))
def test_every_word_of_awkward_text_comes_back_once_at_its_offsets(tag_every_word, text):
    words = [(start, end, text[start:end]) for start, end in split_words(text, "mixed")]
    expected = [word for word in words if word[2] not in ("\u200b", "\ufeff")]
    assert [(e["start"], e["end"], e["word"]) for e in tag_every_word(text)] == expected


def test_offsets_count_code_points(tag_every_word):
    found = tag_every_word("😀 e\u0301𠮷\r\nab")
    assert [entity["spans"] for entity in found] == [[[0, 1]], [[2, 4]], [[4, 5]], [[7, 9]]]


def test_a_long_text_gives_the_entities_of_its_sentences(ner, taught):
    found = ner(" ".join([TEXTS[0]] * 30), window_size=5, stride=0)
    assert [entity["word"] for entity in found] == [entity["word"] for entity in taught[0]] * 30


def test_results_do_not_depend_on_the_batch(ner):
    texts = [*TEXTS, *AWKWARD[:9], " ".join(TEXTS * 4)]
    random.Random(0).shuffle(texts)
    alone = [ner(text, batch_size=1) for text in texts]
    assert sum(map(len, alone)) > 6
    for batch_size in (3, 64):
        assert_same_entities(ner(texts, batch_size=batch_size), alone)


def test_eight_threads_share_a_pipeline(checkpoint):
    ner = load_pipeline(checkpoint, device="cpu")  # with nothing cached yet
    calls = [(f"{text}{chr(0x4E00 + n)}", {"allow_overlaps": n % 2 == 0}) for n in range(4) for text in TEXTS]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda call: ner(call[0], **call[1]), calls))
    assert_same_entities(found, [ner(text, **options) for text, options in calls])


def test_a_fresh_model_gives_the_same_logits_alone_and_padded(encoder, kind):
    model, processor = build(encoder, kind=kind)
    scramble(model).double().eval()
    texts = [*TEXTS, "a b " * 15]
    together = model(**processor([*texts, ""])).logits
    assert together.isfinite().all()
    for row, text in enumerate(texts):
        alone = model(**processor(text)).logits[0]
        assert_close(together[row][tuple(map(slice, alone.shape))], alone)


@pytest.mark.filterwarnings("ignore:The labels leave out")
def test_every_weight_gets_a_gradient(encoder, kind):
    model, processor = build(encoder, kind=kind)
    scramble(model)(**processor([*TEXTS, ""], [*(row["entities"] for row in CORPUS), []])).loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None or weight.grad.isnan().any()] == []
    assert model(**processor("", [])).loss == 0


def test_accumulation_equals_a_larger_batch(encoder, tmp_path, kind):
    # Plain SGD without clipping, since Adam would hide a wrong scale.
    common = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 0.01, "head_learning_rate": 0.01, "dev": None}
    common |= {"kind": kind, "config": no_dropout(kind), "save_strategy": "no"}
    large = trained(encoder, tmp_path / "a", per_device_train_batch_size=4, **common)
    small = trained(encoder, tmp_path / "b", per_device_train_batch_size=1, gradient_accumulation_steps=4, **common)
    assert_same_weights(large, small, tolerance=1e-6)


def test_a_saved_or_pickled_pipeline_is_the_same(ner, tmp_path):
    ner.save_pretrained(tmp_path)
    loaded = load_pipeline(tmp_path, device="cpu")
    assert_same_weights(loaded, ner)
    assert loaded(TEXTS) == ner(TEXTS)
    assert_close(dict(pickle.loads(pickle.dumps(ner.processor))(TEXTS)), dict(ner.processor(TEXTS)), atol=0, rtol=0)


@pytest.mark.parametrize(("code", "ways"), [(WITHOUT_THE_PACKAGE, 5), (WITH_THE_PACKAGE, 3)], ids=["without", "with"])
@pytest.mark.process
def test_the_auto_classes_in_a_new_process(ner, checkpoint, tmp_path, code, ways):
    program = (
        f"import json, sys\nfolder, texts, results = sys.argv[1], {TEXTS!a}, []\n{code}\nprint(json.dumps(results))"
    )
    output = run_python("-c", program, checkpoint, cwd=tmp_path, HF_MODULES_CACHE=str(tmp_path / "modules"))
    results = json.loads(output)
    assert len(results) == ways
    for result in results:
        assert_same_entities(result, ner(TEXTS))


def test_half_precision_finds_the_same_entities(ner, checkpoint):
    half = load_pipeline(checkpoint, dtype="bfloat16")
    assert half.dtype == torch.bfloat16
    assert [keys(row) for row in half(TEXTS)] == [keys(row) for row in ner(TEXTS)]


def test_a_tokenizers_inputs_are_refused(ner):
    with pytest.raises(InputError, match="AutoProcessor"):
        ner.model(**ner.tokenizer("Oslo", return_tensors="pt"))


def test_the_pipeline_adapts_a_new_processor_and_leaves_the_callers(ner, encoder):
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, CORPUS)
    processor.store(ner.processor.decoding())
    assert W2FGNPipeline(ner.model, processor, device="cpu")(TEXTS) == ner(TEXTS)
    assert (processor.label_scheme, processor.use_glyphs) == ("grid", False)
