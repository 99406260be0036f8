import string

import pytest
import torch
import transformers
from helpers import CORPUS, TEXTS, assert_same_entities, build, scramble, trained
from tokenizers import pre_tokenizers
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel, AutoTokenizer

from hf_w2fgn import W2FGNPipeline, W2FGNProcessor, W2NERModel, export_model, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training.distillation.student import student_model

POSITIONS = 64
ENCODED = ("input_ids", "attention_mask", "piece_to_word", "word_mask")

# Each family's tokenizer, how many pieces its 64 positions hold, and the rest of its config.
FAMILIES = {
    "bert": ("wordpiece", 64, {}),
    "electra": ("wordpiece", 64, {"embedding_size": 16}),
    "distilbert": ("wordpiece", 64, {"hidden_dim": 32}),
    "roberta": ("bpe", 62, {}),
    "modernbert": ("bpe", 64, {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2}),
    "xlm-roberta": ("sentencepiece", 62, {}),
    "deberta-v2": ("sentencepiece", 64, {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
}


def make_tokenizer(kind, encoder):
    """None states a length limit."""
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if kind == "wordpiece":
        return AutoTokenizer.from_pretrained(encoder, model_max_length=10**30)
    if kind == "bpe":
        merges = [("Ġ", "i"), ("Ġi", "n"), ("e", "s")]
        pieces = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
        return transformers.RobertaTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}, merges=merges)
    pieces = [*special, "▁", "▁in", "▁南", "▁Oslo", *sorted({*"".join(TEXTS), *string.ascii_letters, ","} - {" "})]
    return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, encoder, tmp_path_factory):
    """The folder of a tiny encoder, saved in half precision, and its limit."""
    kind, limit, settings = FAMILIES[request.param]
    folder, tokenizer = tmp_path_factory.mktemp(request.param), make_tokenizer(kind, encoder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": POSITIONS, "bos_token_id": 0, "eos_token_id": 2}
    config = AutoConfig.for_model(request.param, pad_token_id=tokenizer.pad_token_id, **sizes | settings)
    torch.manual_seed(0)
    AutoModel.from_config(config).half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder, limit


def assert_aligned(processor, text):
    """Each word's pieces spell that word, and all of them the text with no space added."""
    inputs, words = processor(text), processor.split(text).spans
    ids, owners, decode = inputs["input_ids"][0], inputs["piece_to_word"][0], processor.tokenizer.decode
    assert [decode(ids[owners == i]).strip() for i in range(len(words))] == [text[a:b] for a, b in words]
    if "[CLS]" not in processor.tokenizer.all_special_tokens:  # WordPiece keeps no spaces
        assert decode(ids, skip_special_tokens=True).strip() == text


def test_pieces_belong_to_their_words(family):
    processor = W2FGNProcessor.from_encoder_pretrained(family[0], CORPUS)
    for text in [*TEXTS, "南京 in南京,Oslo"]:
        assert_aligned(processor, text)


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_each_family_trains_masks_padding_and_reloads(family, kind, tmp_path):
    folder, limit = family
    model, processor = build(folder, kind=kind)
    assert (processor.max_pieces, model.dtype) == (limit, torch.float32)
    scramble(model).eval()
    with torch.no_grad():
        full = processor(" ".join(["in"] * processor.room))
        assert full["input_ids"].shape[1] == limit and model(**full).logits.isfinite().all()
        alone = model(**processor(TEXTS[3])).logits[0]
        assert_close(model(**processor(TEXTS)).logits[3][tuple(map(slice, alone.shape))], alone, atol=2e-3, rtol=1e-3)

    settings = {"max_steps": 1, "save_strategy": "no", "gradient_checkpointing": True, "warmup_steps": 0}
    trainer = trained(folder, tmp_path, kind=kind, dev=None, **settings)
    trainer.save_model()
    ner = load_pipeline(tmp_path, device="cpu")
    texts = TEXTS[1:4]
    assert_close(ner.model(**ner.processor(texts)).logits, trainer.model.eval()(**processor(texts)).logits)

    half, text = load_pipeline(tmp_path, dtype="float16", device="cpu"), "on 南京" * 3
    with torch.no_grad():
        exact, rough = (tagger.model(**tagger.processor(text)).logits for tagger in (ner, half))
    assert rough.dtype == torch.float16
    assert_close(rough.float(), exact, atol=0.02, rtol=0)
    with torch.no_grad():  # so that each word is an entity of the last type
        for tagger in (ner, half):
            tagger.model.get_parameter(next(name for name in tagger.model.label_weights if "bias" in name))[-1] += 9
    found = half(text * 7, max_entity_length=1)
    assert len(found) == len(half.processor.split(text * 7).spans)
    assert_same_entities([found], [ner(text * 7, max_entity_length=1)], tolerance=0.02)


@pytest.mark.heavy
def test_each_family_exports(family, tmp_path):
    """Under the smallest head, which is the quickest to trace."""
    model, processor = build(family[0], kind="fgn", use_glyphs=False, use_bilstm=False, use_last_four_layers=True)
    ner = W2FGNPipeline(scramble(model), processor, device="cpu", threshold=0.01)
    ner.save_pretrained(tmp_path / "model")
    assert export_model(tmp_path / "model", tmp_path / "export")["error"] < 1e-3
    texts = [*TEXTS, "南京 in南京,Oslo <s>"]
    assert any(ner(texts))
    assert_same_entities(load_pipeline(tmp_path / "export")(texts, threshold=0.01), ner(texts), 1e-3)


@pytest.mark.parametrize(
    ("model_type", "reason"), [("t5", "encoder-decoder"), ("vit", "text alone"), ("clip", "text alone")]
)
def test_a_model_that_cannot_be_the_encoder_is_refused_with_the_reason(tmp_path, model_type, reason):
    AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=reason):
        W2NERModel.from_encoder_pretrained(tmp_path, ["A"])
    with pytest.raises(InputError, match=reason):
        W2FGNProcessor.from_encoder_pretrained(tmp_path, CORPUS)


@pytest.fixture(scope="module")
def uneven(encoder, tmp_path_factory):
    """An encoder that normalises only its last layer, with inner values as large as a trained one's."""
    folder, tokenizer = tmp_path_factory.mktemp("uneven"), AutoTokenizer.from_pretrained(encoder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    model = AutoModel.from_config(AutoConfig.for_model("modernbert", vocab_size=len(tokenizer), **sizes, **ids))
    model.embeddings.norm.weight.data *= 100
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_layers_of_unlike_size_are_averaged_only_on_request(deep_encoder, uneven):
    assert build(deep_encoder)[0].config.use_last_four_layers
    model, processor = build(uneven)
    inputs = {name: value for name, value in processor(TEXTS).items() if name in ENCODED}
    for network in (model, student_model(model, None, 2, {}), student_model(model, uneven, 2, {})):
        assert network.encode_words(**inputs).abs().max() < 10
    with pytest.warns(UserWarning, match="Turn off use_last_four_layers"):
        assert build(uneven, use_last_four_layers=True)[0].config.use_last_four_layers


@pytest.mark.slow
@pytest.mark.parametrize(("name", "even"), [("FacebookAI/roberta-base", True), ("answerdotai/ModernBERT-base", False)])
def test_which_real_encoders_have_their_layers_averaged(name, even):
    assert W2NERModel.from_encoder_pretrained(name, ["A"]).config.use_last_four_layers is even


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def test_real_tokenizers(name):
    processor = W2FGNProcessor.from_encoder_pretrained(name, CORPUS)
    assert processor.max_pieces == 512
    for text in [*TEXTS, "IL-2 (interleukin) in 南京's 2型糖尿病 clinic"]:
        assert_aligned(processor, text)
    assert processor(TEXTS[3])["input_ids"][0].tolist() == processor.tokenizer(f" {TEXTS[3]}")["input_ids"]
