"""One thread that runs the model for all requests, a batch at a time, so that they share batches and take turns."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from ..core.batches import Row, count_pieces
from ..core.entities import Entity, WordEntity
from ..core.split_text import Candidates
from ..core.streams import read_ahead
from ..core.tagger import Call, Tagger


class Window(NamedTuple):
    job: "Job"
    text: int
    number: int
    row: Row


class Job:
    """One request. Its texts are split a chunk at a time, and the chunk's windows wait in order of length."""

    def __init__(self, tagger: Tagger, texts: Sequence[Any], call: Call) -> None:
        self.call = call
        self.future: Future[list[list[Entity]]] = Future()
        self._tagger, self._chunks = tagger, read_ahead(texts, tagger.look_ahead())
        self._chunk: list[Candidates] = []
        self._waiting: deque[tuple[int, int]] = deque()
        self._results: list[list[Entity]] = []

    def offer(self, pieces: int) -> Iterator[Window]:
        """The next windows, until they have so many subword tokens. There is always one."""
        for text, number in self._waiting:
            row = self._chunk[text].split.window_row(number)
            yield Window(self, text, number, row)
            if (pieces := pieces - count_pieces(row)) <= 0:
                return

    def take(self, window: Window, found: list[WordEntity]) -> None:
        self._waiting.remove((window.text, window.number))
        self._chunk[window.text].found[window.number] = found

    def advance(self) -> None:
        """Once no window waits, finish the chunk, and start the next or give the result."""
        try:
            while not self._waiting and not self.future.done():
                self._results += self._tagger.postprocess(self._chunk, self.call.decoding)
                if (chunk := next(self._chunks, None)) is None:
                    self.future.set_result(self._results)
                    return
                texts = self._tagger.preprocess(chunk, **self.call.splitting)
                self._chunk = [Candidates(text, [[] for _ in text.windows]) for text in texts]
                sizes = [
                    (count_pieces(text.window_row(number)), index, number)
                    for index, text in enumerate(texts)
                    for number in range(len(text.windows))
                ]
                self._waiting.extend((index, number) for _, index, number in sorted(sizes))
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):  # its client has gone
            self.future.set_exception(error)


class Batcher:
    """Each batch is for the request that has waited longest, with windows of like length from the others."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger, self._pieces = tagger, tagger.batch_pieces()
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name="model", daemon=True)

    def __enter__(self) -> "Batcher":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The requests that were submitted are finished first."""
        self._arrivals.put(None)
        self._thread.join()

    def submit(self, texts: Sequence[Any], call: Call) -> Future[list[list[Entity]]]:
        """Cancelling the future stops the work."""
        job = Job(self._tagger, texts, call)
        self._arrivals.put(job)
        return job.future

    def _work(self) -> None:
        jobs: list[Job] = []
        running = True
        while running or jobs:
            while running and not (jobs and self._arrivals.empty()):
                jobs, running = self._admit(jobs)
            if jobs := [job for job in jobs if not job.future.done()]:
                jobs = self._take_turn(jobs)

    def _admit(self, jobs: list[Job]) -> tuple[list[Job], bool]:
        if (job := self._arrivals.get()) is None:
            return jobs, False
        job.advance()
        return [*jobs, job], True

    def _take_turn(self, jobs: list[Job]) -> list[Job]:
        """Run one batch, and send the jobs that had a share of it to the back."""
        try:
            served = self._run_batch(jobs)
        except Exception as error:
            if len(jobs) > 1:  # run each alone, so that only the one at fault fails
                return [left for job in jobs for left in self._take_turn([job])]
            jobs[0].fail(error)
            return []
        for job in served:
            job.advance()
        return sorted((job for job in jobs if not job.future.done()), key=served.__contains__)

    def _run_batch(self, jobs: list[Job]) -> set[Job]:
        offered = [window for job in jobs for window in job.offer(self._pieces // len(jobs))]
        plan = self._tagger.plan([window.row for window in offered])
        batch = [offered[index] for index in next(indices for indices in plan if 0 in indices)]
        results = self._tagger.run_batch([own.row for own in batch], [own.job.call.decoding.search for own in batch])
        for window, found in zip(batch, results, strict=True):
            window.job.take(window, found)
        return {window.job for window in batch}
