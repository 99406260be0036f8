"""The work that `benchmark.py` times: each job of a model, beside the bare encoder on the same batches."""

import copy
import random
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, BertConfig, BertModel, BertTokenizer, pipeline

from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.training.data.collating import W2FGNCollator
from hf_w2fgn.training.data.windows import LikeLengthSampler, Window, WindowDataset

Job = Callable[[int], object]  # of a turn's number. Each turn has texts of its own, and turn 0 warms up
Batch = dict[str, torch.Tensor]
Loss = Callable[[Batch], torch.Tensor]

CHARACTERS = [chr(0x4E00 + index) for index in range(2000)]


@dataclass
class Comparison:
    """`jobs` are each reported as a multiple of `floor`, which takes its turn after them."""

    floor: Job
    jobs: dict[str, Job]
    characters: list[int]  # of each turn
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
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocabulary, model_max_length=512).save_pretrained(folder)
    sizes: Any = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": max(width // 64, 1)}
    BertModel(BertConfig(vocab_size=21128, num_hidden_layers=layers, **sizes)).save_pretrained(folder)


def tagging(name: str, ner: W2FGNPipeline, turns: list[list[str]], **options: Any) -> Comparison:
    """From texts to entities. The floor replays the very batches that the pipeline has just given its encoder."""
    encoder: Any = ner.model.encoder
    batches: list[dict[str, Any]] = []

    def job(turn: int) -> object:
        batches.clear()
        with encoder.register_forward_pre_hook(lambda _, __, inputs: batches.append(inputs), with_kwargs=True):
            return ner(turns[turn], **options)

    @torch.inference_mode()
    def floor(turn: int) -> None:
        for batch in batches:
            encoder(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])

    return Comparison(floor, {name: job}, [sum(map(len, texts)) for texts in turns], encoder)


def token_classifier(encoder: Any) -> Any:
    """transformers' own, on this very encoder. Its head calls every piece O, which spares its pipeline work."""
    config = copy.deepcopy(encoder.config)
    config.id2label = {0: "O", 1: "B-X", 2: "I-X"}
    with encoder.device:
        model = AutoModelForTokenClassification.from_config(config).to(encoder.dtype)
    setattr(model, model.base_model_prefix, encoder)
    model.classifier.bias.data[0] = 100
    return model


def stock_pipeline(ner: W2FGNPipeline) -> Any:
    """With a stride, it reads long texts to their end, as ours does."""
    options: Any = {"aggregation_strategy": "simple", "stride": ner.processor.window_overlap, "device": ner.device}
    tokenizer: Any = ner.processor.tokenizer
    return pipeline("token-classification", token_classifier(ner.model.encoder), tokenizer=tokenizer, **options)


def best_batch_size(stock: Any, texts: list[str], sizes: Sequence[int]) -> int:
    """Each size is timed on its second run, so that none pays for the start."""
    return min(sizes, key=lambda size: timeit.repeat(lambda: stock(texts, batch_size=size), number=1, repeat=2)[1])


def spacy_pipeline(ner: W2FGNPipeline) -> Any:
    """spaCy's default CNN recogniser, with as many types and no word vectors. Its weights are random."""
    import spacy

    nlp = spacy.blank("zh" if ner.processor.word_rule == "characters" else "en")
    component: Any = nlp.add_pipe("ner")
    for name in ner.processor.entity_types:
        component.add_label(name)
    nlp.initialize()
    return nlp


def both_passes(ner: W2FGNPipeline, turns: list[list[str]], *, rows: int, words: int, bf16: bool) -> Comparison:
    """One forward and backward pass, on rows of so many words."""
    model: Any = ner.model.float().train()
    sources = (cycle([word for text in ner.preprocess(texts) for word in text.row]) for texts in turns)
    batches = [[Window(list(islice(source, words)), [], [], [], []) for _ in range(rows)] for source in sources]
    inputs = [_on_device(ner, batch) for batch in batches]

    def passes(loss: Loss) -> Job:
        def run(turn: int) -> None:
            with torch.autocast(ner.device.type, torch.bfloat16, enabled=bf16):
                value = loss(inputs[turn])
            value.backward()
            model.zero_grad()

        return run

    return Comparison(
        passes(partial(_encoder_loss, model.encoder)),
        {f"W2NER, both passes on {rows} x {words} words": passes(lambda batch: model(**batch).loss)},
        list(map(_count_characters, batches)),
    )


def training(
    ner: W2FGNPipeline, turns: Sequence[Sequence[Any]], *, steps: int, batch_size: int, bf16: bool, stock: bool = False
) -> Comparison:
    """Whole steps: collation, both passes, clipping and AdamW. The floor's batches are already on the device.

    A model of two stages has a job for each, and one for joint training. `stock` adds the token classifier.
    """
    model: Any = copy.deepcopy(ner.model).float().train()
    batches = [_first_batches(WindowDataset(corpus, ner.processor), steps, batch_size) for corpus in turns]
    ready = [[_on_device(ner, batch) for batch in turn] for turn in batches]

    def steps_of(trained: Any, inputs: Callable[[int], Iterable[Batch]], loss: Loss, frozen: bool = False) -> Job:
        weights = [weight for key, weight in trained.named_parameters() if not (frozen and key.startswith("encoder."))]
        optimizer = torch.optim.AdamW(weights, lr=1e-6, fused=True)

        def run(turn: int) -> None:
            for batch in inputs(turn):
                with torch.autocast(ner.device.type, torch.bfloat16, enabled=bf16):
                    value = loss(batch)
                value.backward()
                torch.nn.utils.clip_grad_norm_(weights, 5.0)
                optimizer.step()
                optimizer.zero_grad()

        return run

    def steps_of_ours(trained: Any, windows: list[list[list[Window]]], frozen: bool = False) -> Job:
        collate = partial(_on_device, W2FGNPipeline(trained, ner.processor, device=ner.device))
        return steps_of(trained, lambda turn: map(collate, windows[turn]), lambda batch: trained(**batch).loss, frozen)

    name = f"{model.config.model_name}, training steps of {batch_size} windows"
    jobs = {name: steps_of_ours(model, batches)}
    if (simpler := model.first_stage()) is not None:
        cached = [list(map(partial(_with_states, model), *turn)) for turn in zip(batches, ready, strict=True)]
        jobs = {
            f"{name}, joint": jobs[name],
            f"{name}, first stage": steps_of_ours(simpler.train(), batches),
            f"{name}, second stage": steps_of_ours(model, cached, frozen=True),
        }
    if stock:
        classifier = token_classifier(model.encoder).train()
        loss = partial(_classifier_loss, classifier)
        jobs["transformers' token classifier, the same steps"] = steps_of(classifier, ready.__getitem__, loss)
    floor = steps_of(model.encoder, ready.__getitem__, partial(_encoder_loss, model.encoder))
    return Comparison(floor, jobs, [sum(map(_count_characters, turn)) for turn in batches])


def _first_batches(dataset: WindowDataset, steps: int, batch_size: int) -> list[list[Window]]:
    order = iter(LikeLengthSampler([len(window.row) for window in dataset.windows], batch_size=batch_size, seed=0))
    return list(filter(None, ([dataset[index] for index in islice(order, batch_size)] for _ in range(steps))))


def _on_device(ner: W2FGNPipeline, windows: list[Window]) -> Batch:
    return {name: tensor.to(ner.device) for name, tensor in W2FGNCollator(ner.processor)(windows).items()}


@torch.no_grad()
def _with_states(model: Any, windows: list[Window], batch: Batch) -> list[Window]:
    states = model.encode_words(**batch).cpu().numpy()
    return [window._replace(states=row[: len(window.row)]) for window, row in zip(windows, states, strict=True)]


def _count_characters(windows: list[Window]) -> int:
    return sum(len(word.text.strip()) for window in windows for word in window.row)


def _encoder_loss(encoder: Any, batch: Batch) -> torch.Tensor:
    return encoder(batch["input_ids"], batch["attention_mask"]).last_hidden_state.square().mean()


def _classifier_loss(classifier: Any, batch: Batch) -> torch.Tensor:
    """Any tags will do, and the mask has the right shape."""
    return classifier(batch["input_ids"], batch["attention_mask"], labels=batch["attention_mask"]).loss
