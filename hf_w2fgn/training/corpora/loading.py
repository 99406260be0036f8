"""The training, dev and test data that a run's settings name."""

import logging
import os
from argparse import Namespace
from collections.abc import Collection, Mapping
from typing import Any

from ...core.documents import Document, types_in
from ...core.errors import InputError
from ...corpus.loading import read_corpus
from ...corpus.opening.dataset_records import open_dataset
from ...corpus.partial import ReadCorpus, check_merges, without_absent_types
from ...corpus.reading import StrictReading
from ...corpus.renaming import TypeChanges
from ...corpus.splitting.dealing import hold_out
from ...scoring.annotated import report_unscored
from ..flags import CorpusArguments
from .incomplete import hold_out_terms, is_complete, is_listed
from .new_types import report_unlabelled

logger = logging.getLogger(__name__)

SPLIT_NAMES = (("train",), ("validation", "valid", "dev"), ("test",))

Corpus = list[Document]


def load_splits(args: Namespace, seed: int, known: Collection[str] = ()) -> tuple[Corpus, Corpus | None, Corpus | None]:
    """`known` are the types of a trained model, which it must not unlearn from data that lacks them."""
    origins = [args.train_file, args.validation_file, args.test_file]
    if args.dataset_name is not None and all(origin is not None for origin in origins):
        logger.warning("Files are given for all three splits, so the dataset_name is not used.")
    elif args.dataset_name is not None:
        dataset = open_dataset(args.dataset_name, args.config_name)
        splits = dataset if isinstance(dataset, dict) else {"train": dataset}
        found = [next((splits[name] for name in names if name in splits), None) for names in SPLIT_NAMES]
        origins = [split if file is None else file for file, split in zip(origins, found, strict=True)]
        if origins[0] is None:
            raise InputError(f"{args.dataset_name} has no split named train, only {', '.join(splits)}.")
    files, dev, test = _read_splits(args, known, *origins)
    if test:
        report_unscored(test, "the test data")
    train = [document for corpus in files.values() for document in corpus]
    if not types_in(train):
        name = "The training data" if len(files) > 1 else next(iter(files))
        raise InputError(f"{name} has no entities, so there is nothing to learn. Check its labels.")
    if not args.fully_annotated:
        train, dev = _with_absences(files, dev, {*types_in(train), *TypeChanges(args).unchanged(known)})
    if dev is not None and args.validation_share not in (0, CorpusArguments.validation_share):
        logger.warning("There is dev data, so the validation_share is not used and no document is held back.")
    if dev is None and args.validation_share:
        train, dev = hold_back(train, args.validation_share, seed)
    if dev and not any(doc.entities for doc in dev if not is_listed(doc)):
        dev = list(filter(is_listed, dev)) or dev
    if dev and all(map(is_listed, dev)):
        train = hold_out_terms(train, dev)
    elif dev:
        report_unscored(dev, "the dev data")
    return train[: args.max_train_samples], dev or None, test


def _read_splits(args: Namespace, known: Collection[str], train: Any, *scored: Any) -> tuple[Any, ...]:
    """The training corpora by their names, and then each of the `scored` corpora or None."""

    def read(name: str, origin: Any) -> ReadCorpus:
        reading = StrictReading.from_flags(args)
        return ReadCorpus(name, [] if origin is None else read_corpus(origin, reading), reading)

    files = [read(name, origin) for name, origin in _by_name(train).items()]
    check_merges(files, others := list(map(read, ("the dev data", "the test data"), scored)))
    for corpus in (*files, *others):
        TypeChanges(args).check_no_merge("the model", known, corpus.reading.taken_as_renamed)
    return {file.name: file.documents for file in files}, *(other.documents or None for other in others)


def _with_absences(files: Mapping[str, Corpus], dev: Corpus | None, types: set[str]) -> tuple[Corpus, Corpus | None]:
    """Only a type that a whole file lacks is left open. Which of its documents lack it shows nothing."""
    train = [doc for name, corpus in files.items() for doc in without_absent_types(name, corpus, types)]
    unlabelled = {label for name, corpus in files.items() for label in report_unlabelled(name, corpus, types)}
    partly = {label for label in types for doc in train if doc.annotated_types and not is_complete(doc, label)}
    if dev:
        report_unlabelled("the dev data", dev, partly | unlabelled, train)
    return train, dev and without_absent_types("the dev data", dev, types, partly)


def hold_back(corpus: Corpus, share: float, seed: int) -> tuple[Corpus, Corpus]:
    """Labels from a term list measure no accuracy, so the share comes from the other documents, as far as they go."""
    listed, others = [doc for doc in corpus if is_listed(doc)], [doc for doc in corpus if not is_listed(doc)]
    if not (listed and types_in(others)):
        train, dev = hold_out(corpus, share, seed)
    elif len(others) <= share * len(corpus) and types_in(others) <= types_in(listed):
        train, dev = listed, others
    else:
        train, dev = hold_out(others, min(share * len(corpus) / len(others), 0.5), seed)
        train = listed + train
    if dev:
        logger.warning(
            "There is no dev file, so %d of the %d training documents are held back as dev data, with the seed %d. "
            "--validation_share 0 trains on all of them.",
            *(len(dev), len(corpus), seed),
        )
    else:
        logger.warning("The training data is too small to hold back a dev set with an entity.")
    return train, dev


def _by_name(origin: Any) -> dict[str, Any]:
    """From one or several paths, or from a corpus in memory."""
    paths = origin if isinstance(origin, list | tuple) and origin else [origin]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return {os.fspath(path): path for path in paths}
    return {"the training data": origin}
