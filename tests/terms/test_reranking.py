import json
import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.term_lists import load_terms
from hf_w2fgn.terms.linking import reranking
from hf_w2fgn.terms.linking.reranking import Encoder

TEXTS = ["pain in the knee", "toes", "南京大学", "a"]


def with_pooling(encoder, folder, settings):
    shutil.copytree(encoder, folder)
    if settings is not None:
        modules = [{"path": "", "type": "x.Transformer"}, {"path": "1_Pooling", "type": "x.models.Pooling"}]
        (folder / "modules.json").write_text(json.dumps(modules))
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(settings | {"include_prompt": True}))
    return folder


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        (None, lambda states: states[0]),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, lambda states: states.mean(0)),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_a_batch_is_pooled_as_each_text_alone(encoder, tmp_path, settings, pool):
    model, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    with torch.no_grad():
        alone = torch.stack([pool(model(**tokenizer(text, return_tensors="pt"))[0][0]) for text in TEXTS])
    vectors = Encoder(with_pooling(encoder, tmp_path / "own", settings), TEXTS).encode(TEXTS)
    np.testing.assert_allclose(vectors, torch.nn.functional.normalize(alone), atol=1e-5)


def test_another_pooling_is_refused(encoder, tmp_path):
    with pytest.raises(InputError, match="pools by 'weightedmean'"):
        Encoder(with_pooling(encoder, tmp_path / "own", {"pooling_mode": "weightedmean"}), TEXTS)


def test_only_terms_are_remembered_and_not_too_many(encoder, monkeypatch):
    monkeypatch.setattr(reranking, "KEPT_VECTORS", 1)
    reranker = Encoder(encoder, TEXTS)
    found, none = reranker.similarities(["toes", "my secret " * 99], [["a", "toes"], []])
    assert found[0] < found[1] == pytest.approx(1, abs=1e-3) and not len(none)
    assert set(reranker._terms) == {"a", "toes"}
    reranker.similarities(["toes"], [["knee"]])
    assert set(reranker._terms) == {"knee"}


def link(tmp_path, mentions, **options):
    rows = ["stomach ache,pain", "stomach cancer,cancer", "stomach ulcer,ulcer", "fever,fever", "broken leg,leg"]
    (tmp_path / "terms.csv").write_text("\n".join(["term,code", *rows]))
    notes = [{"text": text, "entities": [{"entity_group": "D", "start": 0, "end": len(text)}]} for text in mentions]
    return [note["entities"][0].get("code") for note in load_terms(tmp_path / "terms.csv").link(notes, **options)]


def test_with_a_small_list_the_encoder_orders_guesses_and_leaves_exact_matches(encoder, tmp_path, monkeypatch):
    def similarities(self, mentions, candidates):
        return [np.array([float("ulcer" in term) for term in terms]) for terms in candidates]

    monkeypatch.setattr(Encoder, "similarities", similarities)
    mentions = ["stomach ache", "stomach acke", "zzz"]
    assert link(tmp_path, mentions, threshold=0) == ["pain", "pain", None]
    assert link(tmp_path, mentions, encoder=encoder, threshold=0) == ["pain", "ulcer", None]
    assert link(tmp_path, mentions, encoder=encoder) == ["pain", None, None]


@pytest.mark.slow
def test_a_real_encoder_knows_synonyms(tmp_path):
    options = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "threshold": 0}
    assert link(tmp_path, ["stomach pain", "stomach carcinoma"], **options) == ["pain", "cancer"]
