"""Labels from a language model: a few requests at a time, with the results in the order of the texts."""

import logging
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

from ..core.documents import Document
from ..core.entities import make_entity
from ..core.errors import InputError, check_count
from ..terms.folding import fold
from .client import TIMEOUT, Client, QuotaError, RejectionError, RequestError, SetupError
from .context import ContextCheck
from .journal import Answer, Journal
from .parts import Part, split_parts
from .placing import place_quotes
from .prompt import AnswerError, opening_messages, read_answer
from .task import read_examples, read_given_texts, read_options, read_types

logger = logging.getLogger(__name__)

CONCURRENCY = 4
MAX_CONCURRENCY = 256
LOOK_AHEAD = 64  # texts for each thread, so that the others go on while one request hangs
MAX_FAILURES = 10  # in a row

_LENGTH_LIMITS = ("max_tokens", "max_completion_tokens")  # these do not change an answer that is whole
_BESIDE_THE_POINT = "got only quotes that are not in the text, or are of other types"

Outcome = Answer | AnswerError


def label_with_llm(
    texts: Iterable[Any],
    url: str,
    model: str,
    describe: Mapping[str, str],
    *,
    examples: Any = None,
    options: Mapping[str, Any] | None = None,
    concurrency: int = CONCURRENCY,
    timeout: float = TIMEOUT,
    answers_file: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """Ask the `model` of the OpenAI-compatible server at `url` for entities. `describe` has a phrase for each type.

    `texts` are strings, or records with "text". Each gives a record, whose "entities" is None if no usable answer came.
    `examples` is a small corpus, and `options` are further fields of each request. With an `answers_file`, a second
    call asks only for what is missing. The environment variable W2FGN_LLM_KEY has the key, if the server needs one.
    """
    documents = list(read_given_texts([texts] if isinstance(texts, str | Mapping) else texts))
    labeller = Labeller(url, model, describe, examples, options, concurrency, timeout, answers_file)
    labelled = [document.to_dict() for document in labeller.label(documents)]
    labeller.report()
    return labelled


def place_answer(text: str, content: str, types: Iterable[str]) -> Answer:
    names, quotes = {fold(name): name for name in types}, read_answer(content)
    known = [quote._replace(type=names[fold(quote.type)]) for quote in quotes if fold(quote.type) in names]
    placed = place_quotes(text, known)
    return Answer([key for keys in placed for key in keys], placed.count([]), len(quotes) - len(known))


def join_answers(document: Document, parts: Sequence[Part], answers: Sequence[Answer]) -> Document:
    return document.with_entities(
        make_entity(document.text, label, [(start + part.start, end + part.start) for start, end in spans])
        for part, answer in zip(parts, answers, strict=True)
        for spans, label in answer.mentions
        if part.owns(spans[0][0] + part.start, spans[-1][1] + part.start)
    )


class Labeller:
    """One run. `counts` and `failures` say how it went."""

    def __init__(
        self,
        url: str,
        model: str,
        describe: Mapping[str, str] | Iterable[str],
        examples: Any,
        options: Mapping[str, Any] | str | None,
        concurrency: int,
        timeout: float,
        answers_file: str | os.PathLike[str] | None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InputError("--llm needs --llm_model, the name by which the server knows the model.")
        if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
            raise InputError(f"--llm_timeout must be a number of seconds, above 0 and up to a day, not {timeout!r}.")
        if check_count("--llm_concurrency", concurrency) > MAX_CONCURRENCY:
            raise InputError(f"--llm_concurrency must be at most {MAX_CONCURRENCY}, not {concurrency}.")
        self.types, self.concurrency, options = read_types(describe), concurrency, read_options(options)
        self.opening = opening_messages(self.types, read_examples(examples, self.types))
        self.client = Client(url, model, options, timeout)
        deciding = {name: value for name, value in options.items() if name not in _LENGTH_LIMITS}
        address = [self.client.url, self.client.query] if self.client.query else self.client.url
        self.journal = Journal(answers_file, [address, model, self.opening, deciding])
        self._context = ContextCheck(self.client, self.opening)
        self._open: dict[str, AsyncResult[Outcome]] = {}  # by its text, each request whose document is not finished
        self.counts: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()  # of texts, by their cause
        self._in_a_row, self._has_answered = 0, False
        self._halt: AnswerError | None = None  # what each further part gets, in place of a request

    def label(self, documents: Iterable[Document]) -> Iterator[Document]:
        waiting: deque[tuple[Document, list[Part], list[Answer | AsyncResult[Outcome]]]] = deque()
        # Unlike an executor's threads, these do not keep the process alive after Ctrl+C.
        with closing(self.client), ThreadPool(self.concurrency) as pool:
            for document in documents:
                parts = split_parts(document.text)
                jobs = [self._start(document.text[part.start : part.end], pool) for part in parts]
                waiting.append((document, parts, jobs))
                while waiting and (len(waiting) > LOOK_AHEAD * self.concurrency or _are_ready(waiting[0][2])):
                    yield self._finish(*waiting.popleft())
            while waiting:
                yield self._finish(*waiting.popleft())

    def _start(self, text: str, pool: ThreadPool) -> Answer | AsyncResult[Outcome]:
        """Equal texts share one request."""
        if known := self.journal.get(text) or self._open.get(text):
            self.counts["reused"] += 1
            return known
        return self._open.setdefault(text, pool.apply_async(self._ask, [text]))

    def _ask(self, text: str) -> Outcome:
        if self._halt:
            return self._halt
        try:
            reply = self.client.ask([*self.opening, asked := {"role": "user", "content": text}])
            self._has_answered = True
            self._context.check(asked, reply)
            answer = place_answer(text, reply.answer(), self.types)
        except AnswerError as error:
            if isinstance(error, QuotaError) or (isinstance(error, SetupError) and not self._has_answered):
                self._halt = error
            return error
        if not _is_beside_the_point(answer):
            self.journal.add(text, answer)
        return answer

    def _finish(self, document: Document, parts: list[Part], jobs: list[Answer | AsyncResult[Outcome]]) -> Document:
        outcomes = [job if isinstance(job, Answer) else job.get() for job in jobs]
        for part in parts:
            self._open.pop(document.text[part.start : part.end], None)
        if isinstance(self._halt, SetupError):
            raise InputError(f"The request {self._halt}.")
        answers = [outcome for outcome in outcomes if isinstance(outcome, Answer)]
        errors = [outcome for outcome in outcomes if isinstance(outcome, AnswerError)]
        errors += [AnswerError(_BESIDE_THE_POINT) for answer in answers if _is_beside_the_point(answer)]
        self.counts.update(
            parts=len(parts),
            unplaced=sum(answer.unplaced for answer in answers),
            undescribed=sum(answer.undescribed for answer in answers),
        )
        self._in_a_row = self._in_a_row + 1 if any(map(self._bodes_ill, errors)) else 0
        if self._in_a_row >= MAX_FAILURES and self._halt is None:
            self._halt = AnswerError(f"not asked for, after {MAX_FAILURES} texts in a row had failed")
        if errors:
            self.failures[str(errors[0])] += 1
            return replace(document, entities=(), annotated=False, annotated_types=None)
        document = join_answers(replace(document, annotated_types=tuple(self.types)), parts, answers)
        self.counts.update(labelled=1, entities=len(document.entities))
        return document

    def _bodes_ill(self, error: AnswerError) -> bool:
        """Whether the next texts are likely to fail too."""
        return not self.counts["labelled"] if isinstance(error, RejectionError) else isinstance(error, RequestError)

    def report(self) -> None:
        counts = self.counts
        if counts["labelled"]:
            logger.info("Labelled %d texts, with %d entities.", counts["labelled"], counts["entities"])
        if counts["reused"]:
            saved = f" or were already in {self.journal.path}" if self.journal.path else ""
            logger.info("%d of %d answers came from an equal text%s.", counts["reused"], counts["parts"], saved)
        if counts["unplaced"]:
            logger.warning("%d quotes are not in their text, and are left out.", counts["unplaced"])
        if counts["undescribed"]:
            logger.warning("%d quotes have a type that is not described, and are left out.", counts["undescribed"])
        for cause, count in self.failures.most_common():
            logger.warning("%d unannotated: %s.", count, cause)


def _is_beside_the_point(answer: Answer) -> bool:
    """Such as a translation. It must not pass for a text with no entities."""
    return not answer.mentions and answer.unplaced + answer.undescribed > 0


def _are_ready(jobs: Iterable[Answer | AsyncResult[Outcome]]) -> bool:
    return all(isinstance(job, Answer) or job.ready() for job in jobs)
