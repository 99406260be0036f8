"""The work that `benchmark.py` times: each job of a model, beside the bare encoder on the same batches."""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, BertConfig, BertModel, BertTokenizer, pipeline

from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.training.data import LikeLengthSampler, WindowCollator, WindowDataset

Job = Callable[[], object]

CHARACTERS = [chr(0x4E00 + index) for index in range(2000)]


@dataclass
class Comparison:
    """`jobs` are each reported as a multiple of `floor`."""

    floor: Job
    jobs: dict[str, Job]
    characters: int
    encoder: Any = None  # of the first job, if it tags


def made_up_corpus(texts: int, sentences: int = 1) -> list[dict[str, Any]]:
    """Texts of so many sentences of random Han characters, with about Resume's lengths and as many types."""
    generator = random.Random(0)

    def sentence() -> str:
        length = min(max(round(generator.lognormvariate(3.25, 0.7)), 4), 170)
        return "".join(generator.choices(CHARACTERS, k=length - 1)) + "。"

    return [
        {
            "text": "".join(sentence() for _ in range(sentences)),
            "entities": [{"entity_group": f"T{number % 8}", "start": 0, "end": 3}],
        }
        for number in range(texts)
    ]


def save_random_encoder(folder: Path, layers: int, width: int, texts: list[str]) -> None:
    """At 12 layers and a width of 768, it has the sizes of bert-base-chinese."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(texts)))]
    BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes: Any = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": max(width // 64, 1)}
    BertModel(BertConfig(vocab_size=21128, num_hidden_layers=layers, **sizes)).save_pretrained(folder)


def tagging(name: str, ner: W2FGNPipeline, texts: list[str], **options: Any) -> Comparison:
    """From texts to entities. The floor replays the very batches that the pipeline gives its encoder."""
    encoder: Any = ner.model.encoder
    batches = []
    with encoder.register_forward_pre_hook(lambda _, __, inputs: batches.append(inputs), with_kwargs=True):
        ner(texts, **options)

    @torch.inference_mode()
    def floor() -> None:
        for batch in batches:
            encoder(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])

    return Comparison(floor, {name: lambda: ner(texts, **options)}, sum(map(len, texts)), encoder)


def stock_pipeline(ner: W2FGNPipeline) -> Any:
    """transformers' own pipeline, on the same encoder. Its head calls every piece O, which spares it work."""
    encoder: Any = ner.model.encoder
    config = copy.deepcopy(encoder.config)
    config.id2label = {0: "O", 1: "B-X", 2: "I-X"}
    model = AutoModelForTokenClassification.from_config(config).to(ner.device, ner.model.dtype)
    setattr(model, model.base_model_prefix, encoder)
    model.classifier.bias.data[0] = 100
    tokenizer: Any = ner.processor.tokenizer
    return pipeline(
        "token-classification", model, tokenizer=tokenizer, device=ner.device, aggregation_strategy="simple"
    )


def spacy_pipeline(ner: W2FGNPipeline) -> Any:
    """spaCy's default CNN recogniser, with as many types and no word vectors. Its weights are random."""
    import spacy

    nlp = spacy.blank("zh" if ner.processor.word_rule == "characters" else "en")
    component: Any = nlp.add_pipe("ner")
    for name in ner.processor.entity_types:
        component.add_label(name)
    nlp.initialize()
    return nlp


def both_passes(ner: W2FGNPipeline, texts: list[str], *, rows: int, words: int, bf16: bool) -> Comparison:
    """One forward and backward pass, on rows of so many words."""
    model: Any = ner.model.float().train()
    source = cycle([word for text in ner.preprocess(texts) for word in text.row])
    batch = [list(islice(source, words)) for _ in range(rows)]
    inputs = ner.processor.collate(batch, [ner.processor.scheme.encode(words, [])] * rows).to(ner.device)

    def passes(loss: Callable[[], torch.Tensor]) -> Job:
        def run() -> None:
            with torch.autocast(ner.device.type, torch.bfloat16, enabled=bf16):
                value = loss()
            value.backward()
            model.zero_grad()

        return run

    return Comparison(
        passes(lambda: _encoder_loss(model, inputs)),
        {f"W2NER, both passes on {rows} x {words} words": passes(lambda: model(**inputs).loss)},
        sum(len(word.text.strip()) for row in batch for word in row),
    )


def _encoder_loss(model: Any, batch: Any) -> torch.Tensor:
    return model.encoder(batch["input_ids"], batch["attention_mask"]).last_hidden_state.square().mean()


def training(
    name: str, ner: W2FGNPipeline, corpus: Sequence[Any], *, steps: int, batch_size: int, frozen: bool, bf16: bool
) -> Comparison:
    """Whole steps: collation, both passes, clipping and AdamW. A `frozen` encoder's states are already cached."""
    model: Any = copy.deepcopy(ner.model).float().train()
    dataset, collate = WindowDataset(corpus, ner.processor), WindowCollator(ner.processor)
    sampler = LikeLengthSampler([len(window.row) for window in dataset.windows], batch_size=batch_size, seed=0)
    order = iter(sampler)
    batches = [[dataset[index] for index in islice(order, batch_size)] for _ in range(steps)]
    batches = [batch for batch in batches if batch]

    def collated() -> Iterator[dict[str, torch.Tensor]]:
        return ({key: value.to(ner.device) for key, value in collate(batch).items()} for batch in batches)

    ready = list(collated())
    if frozen:
        for batch, inputs in zip(batches, ready, strict=True):
            with torch.no_grad():
                names = ("input_ids", "attention_mask", "piece_to_word", "word_mask")
                states = model.encode_words(*(inputs[key] for key in names)).cpu().numpy()
            batch[:] = [item._replace(states=own[: len(item.row)]) for item, own in zip(batch, states, strict=True)]

    def steps_of(weights: list[Any], inputs: Callable[[], Any], loss: Callable[[Any], torch.Tensor]) -> Job:
        optimizer = torch.optim.AdamW(weights, lr=1e-6, fused=True)

        def run() -> None:
            for batch in inputs():
                with torch.autocast(ner.device.type, torch.bfloat16, enabled=bf16):
                    value = loss(batch)
                value.backward()
                torch.nn.utils.clip_grad_norm_(weights, 5.0)
                optimizer.step()
                optimizer.zero_grad()

        return run

    trained = [weight for key, weight in model.named_parameters() if not (frozen and key.startswith("encoder."))]
    return Comparison(
        steps_of(list(model.encoder.parameters()), lambda: ready, lambda batch: _encoder_loss(model, batch)),
        {name: steps_of(trained, collated, lambda batch: model(**batch).loss)},
        sum(len(word.text.strip()) for batch in batches for window in batch for word in window.row),
    )
