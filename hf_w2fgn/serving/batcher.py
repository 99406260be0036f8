"""One thread that runs the model for all requests, a batch at a time, so that they share batches and take turns."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from ..core.decoding_candidates import Candidates, Found, SplitText
from ..core.entities import Entity
from ..core.processing_call import Call
from ..core.tagger import Tagger
from ..core.text_batches import Row, count_pieces
from ..core.text_streams import read_ahead
from .limits import Limits


class Window(NamedTuple):
    job: "Job"
    text: int
    number: int
    row: Row


class Job:
    """One request. All its texts are split first, so that one over the limit is refused before the model runs."""

    def __init__(self, tagger: Tagger, texts: Sequence[Any], call: Call, limits: Limits) -> None:
        self.call = call
        self.future: Future[list[Sequence[Entity]]] = Future()
        self._tagger, self._limits = tagger, limits
        self._chunk: list[Candidates] = []
        self._waiting: deque[tuple[int, int]] = deque()
        self._steps = self._work(texts)

    def offer(self, pieces: int) -> Iterator[Window]:
        """The next windows, until they have so many subword tokens. There is at least one, if any waits."""
        for text, number in self._waiting:
            row = self._chunk[text].split.window_row(number)
            yield Window(self, text, number, row)
            if (pieces := pieces - count_pieces(row)) <= 0:
                return

    def take(self, window: Window, found: Found) -> None:
        self._waiting.remove((window.text, window.number))
        self._chunk[window.text].found[window.number] = found

    def advance(self) -> None:
        """Do the next short step that needs no model."""
        try:
            if not self.future.done():
                next(self._steps, None)
        except Exception as error:
            self.fail(error)

    def _work(self, texts: Sequence[Any]) -> Generator[None, None, None]:
        """It yields between chunks, and while a chunk's windows wait in order of length."""
        chunks: deque[tuple[list[SplitText], list[tuple[int, int, int]]]] = deque()
        tokens = 0
        for chunk in read_ahead(texts, self._tagger.look_ahead()):
            if chunks:
                yield
            split, sizes = self._tagger.preprocess(chunk, self.call.windowing), []
            for size, index, number in self._window_sizes(split):
                self._limits.check("max_tokens", tokens := tokens + size)
                sizes.append((size, index, number))
            chunks.append((split, sorted(sizes)))
        results: list[Sequence[Entity]] = []
        while chunks:
            split, sizes = chunks.popleft()
            self._chunk = [Candidates(text, [Found()] * len(text.windows)) for text in split]
            self._waiting.extend((index, number) for _, index, number in sizes)
            while self._waiting:
                yield
            results += self._tagger.postprocess(self._chunk, self.call.decoding)
        self.future.set_result(results)

    def _window_sizes(self, texts: Sequence[SplitText]) -> Iterator[tuple[int, int, int]]:
        """What the encoder reads for each window, with its text's index and its own."""
        special = sum(map(len, self._tagger.processor.special_pieces))
        for index, text in enumerate(texts):
            for number in range(len(text.windows)):
                yield special + count_pieces(text.window_row(number)), index, number

    def close(self) -> None:
        """The generator refers to its job, so the texts would stay in memory until a garbage collection."""
        self.future.cancel()
        self._steps.close()

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):  # its client has gone
            self.future.set_exception(error)


class Batcher:
    """Each batch is for the request that has waited longest, with windows of like length from the others."""

    def __init__(self, tagger: Tagger, limits: Limits) -> None:
        self._tagger, self._limits, self._pieces = tagger, limits, tagger.batch_pieces()
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name="model", daemon=True)

    def __enter__(self) -> "Batcher":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Requests that are not finished are cancelled."""
        self._arrivals.put(None)
        self._thread.join()

    def submit(self, texts: Sequence[Any], call: Call) -> Future[list[Sequence[Entity]]]:
        """It gives the model's entities, the ignored ones too. Cancelling the future stops the work."""
        job = Job(self._tagger, texts, call, self._limits)
        self._arrivals.put(job)
        return job.future

    def _work(self) -> None:
        jobs: list[Job] = []
        while True:
            while not (jobs and self._arrivals.empty()):
                if (arrival := self._arrivals.get()) is None:
                    for job in jobs:
                        job.close()
                    return
                jobs.append(arrival)
            jobs = self._take_turn(jobs)

    def _take_turn(self, jobs: list[Job]) -> list[Job]:
        """Run one batch, and send the jobs that had a share of it to the back."""
        for job in jobs:
            job.advance()
        served = self._serve([job for job in jobs if not job.future.done()])
        for job in served:
            job.advance()
        left = [job for job in jobs if not job.future.done()]
        for job in set(jobs).difference(left):
            job.close()
        return sorted(left, key=served.__contains__)

    def _serve(self, jobs: list[Job]) -> set[Job]:
        try:
            return self._run_batch(jobs)
        except Exception as error:
            if len(jobs) > 1:  # run each alone, so that only the one at fault fails
                return {served for job in jobs for served in self._serve([job])}
            jobs[0].fail(error)
            return set()

    def _run_batch(self, jobs: list[Job]) -> set[Job]:
        offered = [window for job in jobs for window in job.offer(self._pieces // len(jobs))]
        if not offered:
            return set()
        plan = self._tagger.plan([window.row for window in offered])
        batch = [offered[index] for index in next(indices for indices in plan if 0 in indices)]
        results = self._tagger.run_batch(
            [window.row for window in batch], [window.job.call.decoding.search for window in batch]
        )
        for window, found in zip(batch, results, strict=True):
            window.job.take(window, found)
        return {window.job for window in batch}
