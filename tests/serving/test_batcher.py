import random
from concurrent.futures import wait

import pytest
from helpers import TEXTS, assert_same_entities, random_corpus
from servers import PATIENCE

from hf_w2fgn import load_pipeline
from hf_w2fgn.serving.batcher import Batcher
from hf_w2fgn.serving.limits import Limits, TooLarge

LONG = " ".join([TEXTS[0]] * 1500)


def result(future):
    return [[entity.to_dict() for entity in entities] for entities in future.result()]


def submit_while_busy(watched, *requests, cancel=()):
    """The first request's first batch holds the model until all the others wait."""
    watched.gate.clear()
    with Batcher(watched, Limits()) as batcher:
        futures = []
        for texts, options in requests:
            futures.append(batcher.submit(texts, watched.read_options(options)))
            assert watched.busy.wait(PATIENCE)
        for index in cancel:
            futures[index].cancel()
        watched.gate.set()
        wait([future for future in futures if not future.cancelled()], PATIENCE)
    return futures


def test_requests_share_a_batch_and_keep_their_own_options(watched, ner):
    choices = [{}, {"allow_gaps": False}, {"allow_overlaps": False}, {"max_entity_length": 1}, {"threshold": 1}]
    futures = submit_while_busy(watched, ([TEXTS[3]], {}), *(([TEXTS[0]], options) for options in choices))
    expected = [ner(TEXTS[0], **options) for options in choices]
    assert_same_entities([result(future)[0] for future in futures[1:]], expected)
    assert watched.batches == [[TEXTS[3]], [TEXTS[0]] * 5] and len(set(map(str, expected))) == 5


def test_a_long_document_does_not_hold_a_short_request(watched, ner):
    long, _ = submit_while_busy(watched, ([LONG], {}), ([TEXTS[3]], {}))
    assert len(watched.batches) > 6 and any(TEXTS[3] in batch for batch in watched.batches[:3])
    assert_same_entities(result(long), [ner(LONG)], 1e-4)


def test_a_cancelled_request_stops(watched):
    submit_while_busy(watched, ([LONG], {}), ([TEXTS[3]], {}), cancel=[0])
    assert watched.batches[1:] == [[TEXTS[3]]]


@pytest.mark.parametrize("leaves", [False, True])
def test_splitting_a_long_list_lets_others_run_and_stops_with_its_client(watched, monkeypatch, leaves):
    chunks, preprocess = [], watched.preprocess
    monkeypatch.setattr(watched, "look_ahead", lambda: 1)
    monkeypatch.setattr(watched, "preprocess", lambda chunk, how: chunks.append(chunk) or preprocess(chunk, how))
    batcher = Batcher(watched, Limits())
    long, short = (batcher.submit(texts, watched.read_options({})) for texts in ([TEXTS[0]] * 9, [TEXTS[3]]))
    if leaves:
        short.add_done_callback(lambda _: long.cancel())
    with batcher:
        wait([short] if leaves else [long], PATIENCE)
        batcher.submit([], watched.read_options({})).result(PATIENCE)
    assert (chunks.index([TEXTS[3]]), len(chunks)) == (1, 2 if leaves else 10)


def test_the_limit_counts_every_window_before_any_runs(watched, monkeypatch):
    monkeypatch.setattr(watched, "look_ahead", lambda: 1)
    texts, call = [f"{TEXTS[3]} " * 20] * 3, watched.read_options({})
    rows = [text.window_row(n) for text in watched.preprocess(texts) for n in range(len(text.windows))]
    tokens = int(watched.processor.arrays(rows)["attention_mask"].sum())
    with Batcher(watched, Limits(max_tokens=tokens - 1)) as batcher:
        assert isinstance(batcher.submit(texts, call).exception(PATIENCE), TooLarge) and not watched.batches
    with Batcher(watched, Limits(max_tokens=tokens)) as batcher:
        assert len(batcher.submit(texts, call).result(PATIENCE)) == 3 < len(rows)


def test_only_the_request_at_fault_fails(watched):
    futures = submit_while_busy(watched, *(([text], {}) for text in (TEXTS[0], TEXTS[3], "boom", None, TEXTS[3])))
    assert [future.exception() is None for future in futures] == [True, True, False, False, True]


@pytest.mark.parametrize(("kind", "batch_size"), [("w2ner", None), ("fgn", 3)])
def test_any_mix_of_requests_gives_what_the_pipeline_does(checkpoint_of, monkeypatch, kind, batch_size):
    ner, generator = load_pipeline(checkpoint_of(kind), device="cpu", batch_size=batch_size), random.Random(0)
    monkeypatch.setattr(ner, "look_ahead", lambda batch_size=None: 60)
    texts = [*TEXTS, "", " ", " ".join(TEXTS * 3), *(row["text"] for row in random_corpus(0))]
    choices = [{}, {"window_size": 6, "stride": 2}, {"max_entity_length": 2}, {"allow_gaps": False, "threshold": 0.2}]
    requests = [(generator.choices(texts, k=count % 7), generator.choice(choices)) for count in range(14)]
    with Batcher(ner, Limits()) as batcher:
        futures = [batcher.submit(inputs, ner.read_options(options)) for inputs, options in requests]
        wait(futures, PATIENCE)
    for future, (inputs, options) in zip(futures, requests, strict=True):
        assert_same_entities(result(future), ner(inputs, **options), 1e-4)
