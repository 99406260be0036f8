"""Time tagging and training as multiples of the bare encoder, and print a Markdown table.

With no files given, it runs on random weights and made-up text, and needs no network.
"""

import argparse
import ctypes
import gc
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from benchmark_start import START_HEADER, start_row
from benchmark_work import (
    Comparison,
    Job,
    best_batch_size,
    both_passes,
    made_up_corpus,
    save_random_encoder,
    spacy_pipeline,
    stock_pipeline,
    tagging,
    training,
)

from hf_w2fgn import FGNModel, W2FGNPipeline, W2FGNProcessor, W2NERModel, export_model, load_pipeline
from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.training.data.windows import WindowDataset
from hf_w2fgn.training.distillation.student import HEADS

WINDOW = 192  # words, where the work does not use the model's own windows
CPU_CASES = ("int8", "export", "student", "spacy", "fgn_export", "start")
CASES = ("w2ner", "stock", "grid", "w2ner_step", "w2ner_pass", "fgn", "fgn_step", *CPU_CASES)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, help="by default, all that suit the device")
    parser.add_argument("--corpus", help="annotated sentences or whole documents, to tag and to train on")
    parser.add_argument("--documents", action="store_true", help="with no corpus, make up documents, not sentences")
    parser.add_argument("--texts", type=int, default=120, help="in each turn. No turn has a text of another")
    parser.add_argument("--encoder", help="a pretrained encoder, in place of a random one")
    parser.add_argument("--w2ner", help="a trained model, in place of a new head, which finds no entity")
    parser.add_argument("--fgn", help="likewise")
    parser.add_argument("--student", help="a model from `w2fgn distill`, in place of a new student's head")
    parser.add_argument("--layers", type=int, default=12, help="of the random encoder")
    parser.add_argument("--width", type=int, default=768, help="likewise")
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--bf16", action=argparse.BooleanOptionalAction, help="by default on, except on the CPU")
    parser.add_argument("--steps", type=int, default=6, help="training steps in a repeat")
    parser.add_argument("--batch_size", type=int, help="windows in a training step. By default 12, and 16 for FGN")
    parser.add_argument("--stock_batch_sizes", type=int, nargs="+", default=[1, 8, 32], help="the fastest is taken")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--profile", action="store_true", help="in place of the table, break down tagging on the CPU")
    args = parser.parse_args()
    args.bf16 = args.device.type != "cpu" if args.bf16 is None else args.bf16
    unsuited = CPU_CASES if args.device.type != "cpu" else ()
    if args.cases and {*args.cases} & {*unsuited}:
        parser.error(f"these cases need the CPU: {', '.join(CPU_CASES)}")
    args.cases = args.cases or [case for case in CASES if case not in unsuited]
    return args


def comparisons(args: argparse.Namespace, folder: Path, saved: dict[str, tuple[str, Any]]) -> Iterator[Comparison]:
    """`saved` gets the loader and the folder of each model that is compared on the corpus."""
    count = args.texts * (1 + args.repeats)
    corpus: Any = read_corpus(args.corpus) if args.corpus else made_up_corpus(count, 12 if args.documents else 1)
    if len(corpus := list(read_documents(corpus))) < count:
        sys.exit(f"The warm-up and the repeats need {count} texts, and the corpus has {len(corpus)}. Lower --texts.")
    turns = [corpus[start : start + args.texts] for start in range(0, count, args.texts)]
    texts = [[document.text for document in turn] for turn in turns]
    if args.encoder is None and not (args.w2ner and args.fgn):
        save_random_encoder(folder, args.layers, args.width, [document.text for document in corpus])

    @cache
    def checkpoint(kind: str) -> str | Path:
        if trained := getattr(args, kind):
            return trained
        processor = W2FGNProcessor.from_encoder_pretrained(args.encoder or folder, corpus)
        model_class, head = FGNModel if kind == "fgn" else W2NERModel, HEADS["w2ner"] if kind == "student" else {}
        model = model_class.from_encoder_pretrained(args.encoder or folder, processor.entity_types, **head)
        model.config.make_room_for(WindowDataset(corpus, processor).taught())
        if kind == "fgn":  # its random entities would cost time, and fail the check of int8
            model.get_parameter("classifier.bias").data[0] += 10
        W2FGNPipeline(model, processor, device="cpu").save_pretrained(folder / kind)
        return folder / kind

    def load(kind: str) -> W2FGNPipeline:
        return load_pipeline(checkpoint(kind), device=args.device, dtype="bfloat16" if args.bf16 else "float32")

    def whole_grid() -> Comparison:
        ner = load("w2ner")
        ner.model.config.use_band = False
        return tagging(f"W2NER, whole grids of up to {WINDOW} words", ner, texts, window_size=WINDOW)

    def steps(kind: str, batch_size: int) -> Comparison:
        options = {"steps": args.steps, "batch_size": args.batch_size or batch_size, "bf16": args.bf16}
        return training(load(kind), turns, stock="stock" in args.cases and kind == "w2ner", **options)

    def on_texts(tag: Callable[[list[str]], object]) -> Job:
        return lambda turn: tag(texts[turn])

    def add_export(comparison: Comparison, name: str, kind: str) -> None:
        export_model(checkpoint(kind), folder / f"{kind}_export", quantize="int8")
        exported, name = load_pipeline(folder / f"{kind}_export"), f"{name}, exported, int8"
        comparison.jobs[name], saved[name] = on_texts(exported), ("export", folder / f"{kind}_export")

    if {"w2ner", "stock", "int8", "export", "student", "spacy", "start"} & {*args.cases}:
        comparison = tagging("W2NER, text to entities", ner := load("w2ner"), texts)
        saved["W2NER, in torch"] = "checkpoint", checkpoint("w2ner")
        if "int8" in args.cases:
            quantized = load_pipeline(checkpoint("w2ner"), device="cpu", quantize="int8")
            comparison.jobs["W2NER, int8 at load"] = on_texts(quantized)
        if "export" in args.cases:
            add_export(comparison, "W2NER", "w2ner")
        if "student" in args.cases:
            add_export(comparison, "Student", "student")
        if "stock" in args.cases:
            stock = stock_pipeline(ner)
            size = best_batch_size(stock, texts[0][: 2 * max(args.stock_batch_sizes)], args.stock_batch_sizes)
            name = f"transformers' own pipeline, in batches of {size}"
            comparison.jobs[name], saved[name] = on_texts(partial(stock, batch_size=size)), ("stock", folder / "stock")
            if "start" in args.cases:
                stock.save_pretrained(folder / "stock")
        if "spacy" in args.cases:
            (nlp := spacy_pipeline(ner)).to_disk(folder / "spacy")
            name = "spaCy's CNN pipeline"
            comparison.jobs[name], saved[name] = lambda turn: list(nlp.pipe(texts[turn])), ("spacy", folder / "spacy")
        yield comparison
    others: dict[str, Callable[[], Comparison]] = {
        "grid": whole_grid,
        "w2ner_pass": lambda: both_passes(load("w2ner"), texts, rows=4, words=WINDOW, bf16=args.bf16),
        "w2ner_step": lambda: steps("w2ner", 12),
        "fgn_step": lambda: steps("fgn", 16),
    }
    yield from (make() for case, make in others.items() if case in args.cases)
    if {"fgn", "fgn_export"} & {*args.cases}:
        comparison = tagging("FGN, text to entities", load("fgn"), texts)
        if "fgn_export" in args.cases:
            add_export(comparison, "FGN", "fgn")
        yield comparison


def seconds(job: Callable[[], object], device: torch.device) -> float:
    start = time.perf_counter()
    job()
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter() - start


def added_memory(job: Callable[[], object], device: torch.device) -> float:
    """The peak in GB above what was held before: of the device, or of the process on Linux."""
    gc.collect()
    if device.type != "cpu":
        torch.accelerator.reset_peak_memory_stats(device)
        before = torch.accelerator.memory_allocated(device)
        job()
        torch.accelerator.synchronize(device)
        return (torch.accelerator.max_memory_allocated(device) - before) / 1e9
    if sys.platform != "linux":
        job()
        return float("nan")

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier jobs freed would hide this one's
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = peak()
    job()
    return (peak() - before) / 1e9


def measure(comparison: Comparison, device: torch.device, repeats: int) -> Iterator[str]:
    """Each job runs once to warm up and show its memory. Then all take turns, so that drift hits them alike.

    Each turn has new texts. Only the floor, on an accelerator, has seen them, since it must not pay for new shapes.
    """

    def take_turn(turn: int) -> list[float]:
        times = [seconds(partial(job, turn), device) for job in comparison.jobs.values()]
        floor = [seconds(partial(comparison.floor, turn), device) for _ in range(1 if device.type == "cpu" else 2)]
        return [*times, floor[-1]]

    def rate(index: int) -> float:
        return median(count / times[index] for count, times in zip(comparison.characters[1:], turns, strict=True))

    memory = [added_memory(partial(job, 0), device) for job in (*comparison.jobs.values(), comparison.floor)]
    turns = list(map(take_turn, range(1, 1 + repeats)))
    for index, name in enumerate(comparison.jobs):
        ratios = [times[index] / times[-1] for times in turns]
        yield (
            f"| {name} | {median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} | {rate(index):,.0f} "
            f"| {rate(-1):,.0f} | {memory[index]:.2f} | {memory[-1]:.2f} |"
        )


def profile(comparison: Comparison) -> str:
    """What the first job spends outside the encoder, by operator, as multiples of the encoder in the same pass."""
    (name, job), encoder = next(iter(comparison.jobs.items())), comparison.encoder
    job(0)
    label = torch.profiler.record_function("encoder")
    with (
        patch.object(encoder, "forward", label(encoder.forward)),
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler,
    ):
        job(1)
    times: Counter[str] = Counter()
    for event in profiler.events() or ():
        outermost = event
        while outermost.cpu_parent is not None:
            outermost = outermost.cpu_parent
        times[outermost.name] += event.self_cpu_time_total
    floor = times.pop("encoder")
    parts = (f"{key.removeprefix('aten::')} {spent / floor:.2f}" for key, spent in times.most_common(10))
    return f"{name}: {times.total() / floor:.2f} in all; {', '.join(parts)}"


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # as our models do. Its plans would take most of the others' time
    place = f"{torch.get_num_threads()} threads" if args.device.type == "cpu" else args.device
    place = torch.cuda.get_device_name(args.device) if args.device.type == "cuda" else place
    print(f"torch {torch.__version__}, {place}, {'bfloat16' if args.bf16 else 'float32'}\n")
    if not args.profile:
        print("| Work | Times the encoder | Range | Characters a second | The encoder's | Added GB | The encoder's |")
        print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        saved: dict[str, tuple[str, Any]] = {}
        for comparison in comparisons(args, Path(folder), saved):
            if not args.profile:
                print(*measure(comparison, args.device, args.repeats), sep="\n", flush=True)
            elif comparison.encoder is not None:
                print(profile(comparison), flush=True)
        if "start" in args.cases and not args.profile:
            print(f"\n{START_HEADER}", *(start_row(name, *how, args.repeats) for name, how in saved.items()), sep="\n")


if __name__ == "__main__":
    main()
