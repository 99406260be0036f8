import itertools
import math
import random
import re
from collections import Counter

import helpers
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from hf_w2fgn.core import layers_crf
from hf_w2fgn.core.decoding_lattice import Lattice
from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.layers_crf import CRF
from hf_w2fgn.core.scheme_tags import TagScheme

SCHEME = TagScheme(["x", "y"])
TAGS = len(SCHEME.labels)
LEGAL = re.compile(r"(?:O|S-.|B-(.)(?:M-\1)*E-\1)*")


@pytest.fixture(params=["loop", "scan"])
def each_way(request, monkeypatch):
    monkeypatch.setattr(layers_crf, "is_cpu", lambda tensor: request.param == "loop")


def spell(path):
    return "".join(SCHEME.labels[tag] for tag in path)


def enumerate_paths(emissions, transitions):
    """Every legal path of one sentence, and its log-probability."""
    paths = [path for path in itertools.product(range(TAGS), repeat=len(emissions)) if LEGAL.fullmatch(spell(path))]
    tags = torch.tensor(paths).view(len(paths), -1).long()
    edged = torch.nn.functional.pad(tags, (1, 1), value=TAGS)
    scores = emissions[torch.arange(len(emissions)), tags].sum(1) + transitions[edged[:, :-1], edged[:, 1:]].sum(1)
    return paths, scores.log_softmax(0)


def random_case(seed, lengths=(4, 1, 3, 2), scale=2.0):
    torch.manual_seed(seed)
    crf = CRF(tags=TAGS).double()
    torch.nn.init.normal_(crf.transitions)
    emissions = (scale * torch.randn(len(lengths), max(lengths), TAGS, dtype=torch.float64)).requires_grad_()
    return crf, emissions, list(lengths), torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def decode(crf, emissions, lengths, **search):
    return helpers.decode(SCHEME, {"logits": emissions, "transitions": crf.transitions[None]}, lengths, **search)


@pytest.mark.parametrize("seed", range(6))
def test_the_likelihood_and_its_gradients_equal_enumeration(each_way, seed):
    crf, emissions, lengths, mask = random_case(seed)
    generator = random.Random(seed)
    labels, expected = torch.full(mask.shape, -100), []
    for row, length in enumerate(lengths):
        paths, log_probs = enumerate_paths(emissions[row, :length], crf.transitions)
        gold = [-100 if seed % 2 and generator.random() < 0.4 else tag for tag in generator.choice(paths)]
        labels[row, :length] = torch.tensor(gold)
        agree = [all(want in (tag, -100) for tag, want in zip(path, gold, strict=True)) for path in paths]
        expected.append(-log_probs[agree].logsumexp(0))
    losses = crf(emissions, labels, mask)[0], torch.stack(expected)
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss.sum(), [emissions, crf.transitions]) for loss in losses))


@pytest.mark.parametrize("seed", range(8))
def test_the_path_and_the_entities_probabilities_equal_enumeration(seed):
    crf, emissions, lengths, _ = random_case(seed)
    decoded = decode(crf, emissions, lengths)
    assert any(decoded)
    for row, (length, found) in enumerate(zip(lengths, decoded, strict=True)):
        paths, log_probs = enumerate_paths(emissions[row, :length], crf.transitions)
        best = paths[log_probs.argmax()]
        assert SCHEME.encode(length, found).tolist() == list(best)
        for entity in found:
            holding = [all(path[word] == best[word] for word in entity.words) for path in paths]
            assert entity.score == pytest.approx(log_probs[holding].exp().sum().item())


@pytest.mark.parametrize("seed", range(4))
def test_the_spans_above_a_floor_equal_enumeration(seed):
    crf, emissions, lengths, _ = random_case(seed, scale=1.0)
    for row, found in enumerate(decode(crf, emissions, lengths, floor=0.02)):
        expected = Counter()
        for path, log_prob in zip(*enumerate_paths(emissions[row, : lengths[row]], crf.transitions), strict=True):
            expected.update({e[:2]: log_prob.exp().item() for e in SCHEME.decode_classes(np.array(path))})
        assert found
        assert {e[:2]: e.score for e in found} == pytest.approx({key: p for key, p in expected.items() if p >= 0.02})


@pytest.mark.parametrize("spread", [0.0, 0.3, 5.0])
def test_with_many_types_the_path_is_that_of_dense_viterbi(spread):
    generator, tags = np.random.default_rng(0), 1 + 4 * 30
    emissions, transitions = 3 * generator.normal(size=(3, 20, tags)), spread * generator.normal(size=(tags + 1,) * 2)
    lattice = Lattice(emissions, transitions, [20, 7, 1])
    for row, length in enumerate([20, 7, 1]):
        scores, paths = lattice.transitions[-1, :-1] + emissions[row, 0], [[tag] for tag in range(tags)]
        for emission in emissions[row, 1:length]:
            table = scores[:, None] + lattice.transitions[:-1, :-1]
            scores, paths = table.max(0) + emission, [[*paths[best], tag] for tag, best in enumerate(table.argmax(0))]
        assert lattice.viterbi()[row, :length].tolist() == paths[(scores + lattice.transitions[:-1, -1]).argmax()]


@pytest.mark.parametrize("scale", [1.0, 30.0, 1e4])
@pytest.mark.parametrize("longest", [1, 2, 31, 32, 33, 510])
def test_the_scan_equals_the_loop_at_any_length_and_on_any_labels(monkeypatch, longest, scale):
    crf, emissions, _, mask = random_case(longest, [longest, 0, 1, longest // 2], scale)
    crf.transitions.data *= min(scale, 30)
    labels = torch.randint(TAGS, mask.shape).masked_fill(~mask, -100)  # most are illegal

    def run():
        losses = crf(emissions, labels, mask)[0]
        return losses, torch.autograd.grad(losses.sum(), [emissions, crf.transitions])

    expected = run()
    monkeypatch.setattr(layers_crf, "is_cpu", lambda tensor: False)
    assert_close(run(), expected)


@pytest.mark.parametrize(("types", "words", "is_scanned"), [(8, 510, True), (16, 64, True), (17, 64, False)])
def test_an_accelerator_gets_few_operations_unless_the_tags_are_many(types, words, is_scanned):
    operations = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operations.append(operation)
            return operation(*args, **kwargs or {})

    with torch.device("meta"):
        crf, emissions = CRF(tags=1 + 4 * types), torch.zeros(16, words, 1 + 4 * types, requires_grad=True)
        labels, mask = torch.zeros(16, words).long(), torch.ones(16, words).bool()
    with Counting():
        crf(emissions, labels, mask)[0].sum().backward()
    assert (len(operations) < 800) == is_scanned, len(operations)


def test_illegal_labels_give_a_large_finite_loss(each_way):
    crf, emissions, _, mask = random_case(0, [4])
    loss = crf(emissions, torch.tensor([[2, 0, 3, 1]]), mask)[0]
    assert 100 < loss.item() < math.inf and torch.autograd.grad(loss, emissions)[0].isfinite().all()


@pytest.mark.parametrize("scale", [1.0, 1e6])
def test_emissions_that_favour_illegal_tags_give_a_legal_path(scale):
    crf, emissions, lengths, _ = random_case(0, [1, 2, 0, *range(3, 40)], scale)
    emissions = emissions + 5 * scale * torch.tensor([label[0] == "M" for label in SCHEME.labels])
    lattice = Lattice(emissions.detach().numpy(), crf.transitions.detach().numpy(), lengths)
    for path, length in zip(lattice.viterbi().tolist(), lengths, strict=True):
        assert LEGAL.fullmatch(spell(path[:length]))
    assert all(0 <= entity.score <= 1 for row in decode(crf, emissions, lengths) for entity in row)


def test_a_long_sentence_is_stable_in_bf16(each_way):
    crf, emissions, lengths, mask = random_case(0, [500], scale=8.0)
    half, emissions = crf.bfloat16(), emissions.detach().bfloat16().requires_grad_()
    found = decode(half, emissions, lengths)
    labels = torch.tensor(SCHEME.encode(500, found[0]))[None]
    with torch.autocast("cpu", torch.bfloat16):
        loss = half(emissions, labels, mask)[0]
    assert torch.autograd.grad(loss, emissions)[0].isfinite().all()
    assert loss.item() == pytest.approx(crf.double()(emissions.double(), labels, mask)[0].item(), rel=1e-3)
    assert found == decode(crf, emissions.double(), lengths)
    assert math.prod(entity.score for entity in found[0]) < 0.5 < max(entity.score for entity in found[0])


def test_tags_hold_whole_entities_longest_first_then_leftmost():
    gapped, long, inner = WordEntity((0, 1, 2, 7), "x"), WordEntity((1, 2, 3), "y"), WordEntity((2,), "x")
    left, right = WordEntity((4, 5), "y"), WordEntity((5, 6), "x")
    first_type, second_type = WordEntity((7,), "x"), WordEntity((7,), "y")
    entities = [second_type, first_type, right, left, inner, long, gapped]
    assert SCHEME.partition(entities) == ([long, left, first_type], [gapped, right, inner, second_type])
    assert spell(SCHEME.encode(8, entities)) == "OB-yM-yE-yB-yE-yOS-x"
    assert SCHEME.encode(3, [inner], masked=[WordEntity((1, 2), "y")]).tolist() == [0, -100, 4]
