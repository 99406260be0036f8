"""Does a training setting beat the default? Train both on several corpora and seeds, and compare them on dev data.

Flags that this script does not know are the setting, as `w2fgn train` takes it. With none, it compares the ways to end
a default run: on its best epoch, on its last, on the mean of its weights, or on the better of those two. No test file
is read.
"""

import argparse
import hashlib
import json
import multiprocessing
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from run_recipe import CORPORA
from scipy import stats
from transformers import AutoModel, AutoTokenizer, TrainerCallback, set_seed

from hf_w2fgn import W2FGNTrainer
from hf_w2fgn.files import write_file, writing
from hf_w2fgn.scoring.matching import judge_documents
from hf_w2fgn.scoring.metrics import COUNTS, f1
from hf_w2fgn.training.averaging import WeightMean
from hf_w2fgn.training.corpora.loading import load_splits
from hf_w2fgn.training.run import build_model, processor_settings
from hf_w2fgn.training.settings import SettingsParser, given_fields

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
HALVINGS = 200  # of the dev data, at random, over which the score of the best epoch is averaged
KINDS = ("all", "gaps")


class Bench(NamedTuple):
    """A corpus, at a size that one CPU core trains in under ten minutes."""

    encoder: str
    flags: str
    layers: int | None = None  # the encoder's first so many
    dev_documents: int | None = None


BENCHES = {
    "weibo": Bench("google-bert/bert-base-chinese", "--num_train_epochs 5", layers=3),
    "craft": Bench(MINILM, "--num_train_epochs 10"),
    "bc5cdr": Bench(MINILM, "--num_train_epochs 5 --per_device_train_batch_size 2 --max_train_samples 200", None, 150),
}


class Counts(NamedTuple):
    """One run's `COUNTS`, for each of the `KINDS` of entity and each dev document."""

    epochs: np.ndarray  # [epochs, documents, kinds, counts]
    averaged: np.ndarray  # [documents, kinds, counts], with the mean of the weights over the second half of the steps


class Watcher(TrainerCallback):
    """Keeps each evaluation's counts and the mean of the weights. Of two stages, only the second's."""

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.counts: list[Any] = []
        self.mean = WeightMean()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.mean.follow(kwargs["model"], state)

    def count(self, evaluated: Any) -> dict[str, float]:
        documents = [[doc.keys[name] for name in COUNTS] for doc in judge_documents(*evaluated)]
        with_gaps = [[sum(len(spans) > 1 for spans, _ in keys) for keys in sides] for sides in documents]
        self.counts.append([[list(map(len, sides)), gaps] for sides, gaps in zip(documents, with_gaps, strict=True)])
        return {}


def train(flags: list[str], dev_documents: int | None, result: Path) -> None:
    """As `w2fgn train` does, but it saves only the counts."""
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        model_args, data_args, processor_args, config_args, args = SettingsParser().parse_settings(
            [*flags, "--output_dir", folder, "--save_strategy=no", "--average_weights=false", "--disable_tqdm"]
        )
        corpus, dev, _ = load_splits(data_args, args.seed)
        set_seed(args.seed)
        settings = processor_settings(processor_args, corpus), given_fields(config_args)
        model, processor, corpus = build_model(model_args, *settings, corpus, set(), args.device)
        data = {"train_dataset": corpus, "eval_dataset": (dev or [])[:dev_documents], "processing_class": processor}
        watcher = Watcher()
        trainer = W2FGNTrainer(model, args, **data, compute_metrics=watcher.count, callbacks=[watcher])  # type: ignore[arg-type]
        trainer.train()
        model.load_state_dict(watcher.mean.weights, strict=False)
        with trainer.evaluation.tuning(None):
            trainer.evaluate()
    *epochs, averaged = watcher.counts
    write_file(result, [json.dumps({"flags": flags, "epochs": epochs, "averaged": averaged})])


def read_counts(result: Path) -> Counts:
    saved = json.loads(result.read_bytes())
    return Counts(np.array(saved["epochs"]), np.array(saved["averaged"]))


def points(counts: np.ndarray) -> np.ndarray:
    """F1 out of 100, from counts along the last axis."""
    return 100 * f1(counts[..., 0], counts[..., 1] + counts[..., 2])


def best_epoch(run: Counts) -> np.ndarray:
    """The F1 of each kind, where each half of the documents is scored at the epoch that the other half chooses.

    Choosing and scoring on the same documents would reward a run for being unsteady.
    """
    generator, scores = np.random.default_rng(0), []
    for _ in range(HALVINGS):
        halves = [run.epochs[:, half].sum(1) for half in np.array_split(generator.permutation(len(run.averaged)), 2)]
        chosen = [points(half[:, KINDS.index("all")]).argmax() for half in halves]
        scores.append(points(halves[0][chosen[1]] + halves[1][chosen[0]]))
    return np.mean(scores, 0)


ENDINGS: dict[str, Callable[[Counts], np.ndarray]] = {
    "best epoch": best_epoch,
    "last epoch": lambda run: points(run.epochs[-1].sum(0)),
    "averaged weights": lambda run: points(run.averaged.sum(0)),
    "last or averaged": lambda run: best_epoch(run._replace(epochs=np.stack([run.averaged, run.epochs[-1]]))),
}


def table_row(names: Sequence[str], pairs: Sequence[Sequence[float]]) -> str:
    """From the default's F1 and the other's in each pair of runs. The interval is Student's, over those pairs."""
    default, other = np.transpose(pairs)
    interval = stats.ttest_rel(other, default).confidence_interval() if len(pairs) > 1 else None
    cells = [*names, len(pairs), f"{default.mean():.2f}", f"{other.mean():.2f}", f"{(other - default).mean():+.2f}"]
    return " | ".join(map(str, ["", *cells, "{:+.2f} to {:+.2f}".format(*interval) if interval else "", ""])).strip()


def table(pairs: Sequence[tuple[str, Counts, Counts]], *, of_endings: bool) -> Iterator[str]:
    """`pairs` have a corpus, its default run and the other. `of_endings` sets each ending against the best epoch."""
    yield "| Ending | Corpus | Pairs | Default | Other | Difference | 95% interval |\n" + "|---" * 7 + "|"
    for name, ending in list(ENDINGS.items())[of_endings:]:
        rows: dict[str, list[Any]] = {}
        for corpus, default, other in pairs:
            every, gaps = np.transpose([(best_epoch if of_endings else ending)(default), ending(other)])
            for row in ("(all)", corpus):
                rows.setdefault(row, []).append(every)
            if default.averaged[:, KINDS.index("gaps"), COUNTS.index("gold")].any():
                rows.setdefault(f"{corpus}, entities with gaps", []).append(gaps)
        yield from (table_row([name, row], scores) for row, scores in rows.items())


def encoder_of(bench: Bench, folder: Path) -> str:
    if bench.layers is None:
        return bench.encoder
    if not (path := folder / f"{Path(bench.encoder).name}-{bench.layers}").exists():
        with writing(path, folder=True) as draft:
            AutoModel.from_pretrained(bench.encoder, num_hidden_layers=bench.layers).save_pretrained(draft)
            AutoTokenizer.from_pretrained(bench.encoder).save_pretrained(draft)
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpora_dir", type=Path, help="has a folder for each corpus")
    parser.add_argument("results_dir", type=Path, help="finished runs are kept here. Empty it when the code changes")
    parser.add_argument("--corpora", nargs="+", choices=BENCHES, default=list(BENCHES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--both", default="", metavar="FLAGS", help="for the default too, as in --both='--use_cpu'")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, each on one thread")
    args, setting = parser.parse_known_args()

    runs, pairs = {}, []
    for seed in args.seeds:
        for corpus in args.corpora:
            bench, (_, pattern, _) = BENCHES[corpus], CORPORA[corpus]
            train_file, dev_file = (args.corpora_dir / corpus / pattern.format(split) for split in ("train", "dev"))
            files = [f"--train_file={train_file}", f"--validation_file={dev_file}"]
            files.append(f"--model_name_or_path={encoder_of(bench, args.results_dir)}")
            default = [*shlex.split(bench.flags), "--learning_rate=1e-4", f"--seed={seed}", *shlex.split(args.both)]
            results = []
            for flags in (default, [*default, *setting]):
                digest = hashlib.sha256(json.dumps([bench, flags]).encode()).hexdigest()[:12]
                results.append(result := args.results_dir / f"{corpus}-{seed}-{digest}.json")
                runs[result] = [*files, *flags], bench.dev_documents, result
            pairs.append((corpus, *results))
    waiting = [run for result, run in runs.items() if not result.exists()]
    start = {"mp_context": multiprocessing.get_context("spawn"), "initializer": torch.set_num_threads, "initargs": (1,)}
    with ProcessPoolExecutor(args.jobs, **start) as pool:  # type: ignore[call-overload]
        list(pool.map(train, *zip(*waiting, strict=True)))
    counts = [(corpus, read_counts(default), read_counts(other)) for corpus, default, other in pairs]
    print(*table(counts, of_endings=not setting), sep="\n")


if __name__ == "__main__":
    main()
