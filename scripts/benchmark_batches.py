"""Tag one Parquet file with `w2fgn predict` and through each other interface, and print their throughput.

Each figure is for one core: characters over the processor time of all the job's processes, Java's and Ray's included.
A smaller job runs first, so that starting and loading count on neither side.
"""

import argparse
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
import pyarrow
from local_engines import local_ray, local_spark
from pyarrow import parquet

from hf_w2fgn import load_pipeline
from hf_w2fgn.cli.main import main as w2fgn
from hf_w2fgn.corpus.texts import read_texts
from hf_w2fgn.jobs.arrow import tag_batches

FILES = 4

Job = Callable[[Path, Path], object]  # from a folder of Parquet files to Parquet


@contextmanager
def predict(model: str, tag: Any) -> Iterator[Job]:
    """It loads the model on each run, so the time of a run with no text is taken off."""
    yield lambda notes, output: w2fgn(["predict", model, str(notes), "--output", f"{output}.parquet"])


def _in_python(find: Callable[[list[str]], Iterable[Sized]]) -> Job:
    def job(notes: Path, output: Path) -> None:
        count = sum(map(len, find(parquet.read_table(notes)["text"].to_pylist())))
        parquet.write_table(pyarrow.table({"entity": range(count)}), f"{output}.parquet")

    return job


@contextmanager
def python(model: str, tag: Any) -> Iterator[Job]:
    yield _in_python(load_pipeline(model))


@contextmanager
def spacy(model: str, tag: Any) -> Iterator[Job]:
    from spacy import blank

    nlp = blank("xx")
    nlp.add_pipe("w2fgn", config={"model": model})
    yield _in_python(lambda texts: (doc.spans["w2fgn"] for doc in nlp.pipe(texts)))


@contextmanager
def datasets(model: str, tag: Any) -> Iterator[Job]:
    from datasets import Dataset, disable_progress_bars

    def job(notes: Path, output: Path) -> None:
        rows = Dataset(parquet.read_table(notes)).with_format("arrow")
        rows.map(tag, batched=True, remove_columns=rows.column_names).to_parquet(f"{output}.parquet")

    disable_progress_bars()
    yield job


@contextmanager
def spark(model: str, tag: Any) -> Iterator[Job]:
    from pyspark.sql.pandas.types import from_arrow_schema

    with local_spark() as session:
        schema = from_arrow_schema(tag.schema)
        yield lambda notes, output: session.read.parquet(str(notes)).mapInArrow(tag, schema).write.parquet(str(output))


@contextmanager
def ray(model: str, tag: Any) -> Iterator[Job]:
    with local_ray() as session:
        yield (
            lambda notes, output: (
                session.data.read_parquet(str(notes))
                .repartition(FILES)
                .map_batches(tag, batch_format="pyarrow")
                .write_parquet(str(output))
            )
        )


ENGINES = {"predict": predict, "python": python, "spacy": spacy, "datasets": datasets, "spark": spark, "ray": ray}


def processor_times() -> dict[int, float]:
    times = {}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times[process.pid] = sum(process.cpu_times()[:2])
    return times


def timed(job: Job, notes: Path, output: Path) -> tuple[float, float]:
    """Processor time and seconds. The processes are read each second, since a worker that ends takes its time along."""
    before, start, done = processor_times(), time.perf_counter(), threading.Event()
    after = dict(before)

    def watch() -> None:
        while not done.wait(1):
            after.update(processor_times())

    threading.Thread(target=watch, daemon=True).start()
    job(notes, output)
    done.set()
    return sum((after | processor_times()).values()) - sum(before.values()), time.perf_counter() - start


def write_notes(texts: list[str], folder: Path) -> Path:
    folder.mkdir()
    for part in range(FILES):
        ids = range(part, len(texts), FILES)
        parquet.write_table(pyarrow.table({"id": ids, "text": texts[part::FILES]}), folder / f"{part}.parquet")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts", help="anything that `w2fgn predict` reads")
    parser.add_argument("--count", type=int, default=20_000, help="the texts are repeated up to so many")
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    texts = list(islice(cycle(document.text for document in read_texts(args.texts)), args.count))
    characters, rates = sum(map(len, texts)), []
    print(f"{characters:,} characters\n\n| Engine | Characters a core-second | Of predict's | Seconds | Rows |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inputs = {"all": texts, "some": texts[: args.count // 20], "none": [""] * FILES}
        notes = {name: write_notes(corpus, folder / name) for name, corpus in inputs.items()}
        tag = tag_batches(args.model, input_schema=parquet.read_table(notes["none"]).schema)
        for name in ("predict", *args.engines):
            with ENGINES[name](args.model, tag) as job:
                job(notes["some"], folder / f"{name}-some")
                loading = timed(job, notes["none"], folder / "empty")[0] if name == "predict" else 0
                spent, seconds = timed(job, notes["all"], folder / f"{name}-all")
            rates.append(characters / (spent - loading))
            rows = parquet.read_table(next(folder.glob(f"{name}-all*"))).num_rows
            print(f"| {name} | {rates[-1]:,.0f} | {rates[-1] / rates[0]:.0%} | {seconds:.0f} | {rows:,} |", flush=True)


if __name__ == "__main__":
    main()
