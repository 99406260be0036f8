"""Simulate rounds of annotation, and compare `w2fgn select` with random choice at equal numbers of words.

Each round reveals the gold of the chosen texts, and trains a new BiLSTM-CRF on a frozen encoder. Every way of choosing
starts from the same random texts. Texts are taken whole, so a round ends near its budget.
"""

import argparse
import logging
import random
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, count, islice
from statistics import fmean, stdev
from typing import Any, cast

import numpy as np
import torch
from transformers import set_seed

from hf_w2fgn import FGNConfig, FGNModel, W2FGNProcessor, score_entities
from hf_w2fgn.core.decoding_options import Decoding, Search
from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.tagger import Tagger
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.labelling.selecting import select
from hf_w2fgn.training.data.collating import W2FGNCollator
from hf_w2fgn.training.data.windows import LikeLengthSampler, WindowDataset

WAYS = ("random", "variety", "model")
BATCH, RATE = 8, 5e-3


class Learner:
    """A head over word vectors that are computed once for each window."""

    def __init__(self, encoder: str, pool: Sequence[Document], bf16: bool) -> None:
        self.processor = W2FGNProcessor.from_encoder_pretrained(encoder, pool, window_size=48, window_overlap=8)
        settings: dict[str, Any] = {"use_glyphs": False, "lstm_hidden_size": 64, "word_dropout": 0.3}
        self.base = FGNModel.from_encoder_pretrained(encoder, self.processor.entity_types, **settings)
        self.base.requires_grad_(False).eval()
        self.processor.adapt_to(self.base.config).store(Decoding("threshold", None, False, False))
        self.processor.layout_fixes = ["single_sentences"]
        self.bf16, self.states = bf16, dict[bytes, torch.Tensor]()

    def with_states(self, batch: dict[str, Any]) -> dict[str, Any]:
        rows = zip(batch["input_ids"], batch["piece_to_word"], batch["attention_mask"].bool(), strict=True)
        keys = [torch.stack([ids[mask], words[mask]]).numpy().tobytes() for ids, words, mask in rows]
        if not self.states.keys() >= {*keys}:
            with torch.no_grad(), torch.autocast("cpu", enabled=self.bf16):
                states = self.base.encode_words(**batch).float()
            rows_of = zip(keys, states, batch["word_mask"].bool(), strict=True)
            self.states |= {key: padded[mask] for key, padded, mask in rows_of}
        return batch | {"word_states": torch.nn.utils.rnn.pad_sequence([self.states[key] for key in keys], True)}

    def train(self, documents: Sequence[Document], steps: int, seed: int) -> Tagger:
        set_seed(seed)
        model = FGNModel(cast(FGNConfig, self.base.config), self.base.encoder).train()
        self.base.eval()
        windows, collate = WindowDataset(documents, self.processor).windows, W2FGNCollator(self.processor)
        optimizer = torch.optim.AdamW(
            [weight for weight in model.parameters() if weight.requires_grad], RATE, fused=True
        )
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        sampler = LikeLengthSampler([len(window.row) for window in windows], batch_size=BATCH, seed=seed)

        def epoch(number: int) -> Iterator[list[int]]:
            sampler.set_epoch(number)
            order = list(sampler)
            return (order[start : start + BATCH] for start in range(0, len(order), BATCH))

        for batch in islice(chain.from_iterable(map(epoch, count())), steps):
            model(**self.with_states(collate([windows[index] for index in batch]))).loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        model.eval()

        @torch.no_grad()
        def network(arrays: Any, search: Search) -> Any:
            inputs = self.with_states({name: torch.from_numpy(array) for name, array in arrays.items()})
            return model.start(inputs, search)()

        return Tagger(self.processor, network, batch_size=64)


def simulate(learner: Learner, pool: list[Document], gold: list[Document], args: Any, seed: int) -> dict[str, Any]:
    """For each way of choosing, the words and the F1 of each round."""
    shuffled = random.Random(seed).sample(pool, len(pool))
    by_text = {document.text: document for document in pool}

    @lru_cache(None)
    def words(text: str) -> int:
        return len(learner.processor.split(text).spans)

    def within(texts: list[str], budget: int) -> list[str]:
        """As many of the first texts as come nearest to the budget."""
        totals = np.array(list(accumulate(map(words, texts))))
        return texts[: int(abs(totals - budget).argmin()) + 1]

    def run(texts: list[str]) -> tuple[Tagger, tuple[int, float]]:
        tagger = learner.train([by_text[text] for text in texts], args.steps, seed)
        found = tagger([document.text for document in gold])
        return tagger, (sum(map(words, texts)), 100 * score_entities(found, gold)["f1"])

    start = within([document.text for document in shuffled], args.words[0])
    first, point = run(start)
    curves = {way: [point] for way in WAYS}
    for way, curve in curves.items():
        texts, tagger = start, first
        for budget in args.words[1:]:
            chosen, most = shuffled[len(texts) :], 4 * budget * len(pool) // sum(map(words, by_text))
            if way != "random":
                chosen = select(pool, most, texts, tagger if way == "model" else None, seed=seed)
            texts = within(texts + [document.text for document in chosen], budget)
            tagger, point = run(texts)
            curve.append(point)
        logging.warning("Seed %d, %s: %s", seed, way, ", ".join(f"{f1:.1f} at {size}" for size, f1 in curve))
    return curves


def share_of_words(curve: np.ndarray, at_random: np.ndarray) -> str:
    """Of the words that random choice has at its end, those that reach the same F1, interpolated by logarithms."""
    (sizes, scores), (words, f1) = curve.T, at_random[-1]
    if scores.max() < f1:
        return "over 100%"
    return f"{np.exp(np.interp(f1, np.maximum.accumulate(scores), np.log(sizes))) / words:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("pool", help="an annotated corpus to choose from")
    parser.add_argument("gold", help="one to score on")
    parser.add_argument("--words", type=int, nargs="+", required=True, help="the budget after each round")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200, help="of each training")
    parser.add_argument("--bf16", action="store_true", help="run the encoder in bfloat16")
    args = parser.parse_args()
    pool, gold = read_corpus(args.pool), read_corpus(args.gold)
    learner = Learner(args.encoder, pool, args.bf16)
    runs = [simulate(learner, pool, gold, args, seed) for seed in args.seeds]
    curves = {way: np.array([run[way] for run in runs]) for way in WAYS}  # [seeds, rounds, 2]
    print("| Choice |", " | ".join(f"{budget:,} words" for budget in args.words), "| Words for random's last F1 |")
    print("|---" * (len(args.words) + 2) + "|")
    for way, curve in curves.items():
        cells = [f"{fmean(f1):.1f}" + (f" ± {stdev(f1):.1f}" if f1[1:] else "") for f1 in curve[..., 1].T.tolist()]
        print(f"| {way} |", " | ".join(cells), f"| {share_of_words(curve.mean(0), curves['random'].mean(0))} |")


if __name__ == "__main__":
    main()
