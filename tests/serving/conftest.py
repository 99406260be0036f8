import pytest
from servers import Watched

from hf_w2fgn.runtime.chain import Chain
from hf_w2fgn.serving.model import Model


@pytest.fixture
def watched(ner):
    tagger = Watched(ner)
    yield tagger
    tagger.gate.set()


@pytest.fixture
def model(watched, checkpoint):
    return Model(Chain(watched), checkpoint)
