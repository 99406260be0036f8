import pytest
from helpers import TEXTS, build, make_trainer
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel

from hf_w2fgn.training import dropout


@pytest.mark.parametrize("family", dropout.FAMILIES)
def test_the_quick_encoder_differs_from_the_librarys_only_in_its_draws(encoder, tmp_path, monkeypatch, family):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 200}
    trainer, rates = make_trainer(encoder, tmp_path, use_cpu=True), []
    model = trainer.model.encoder = AutoModel.from_config(AutoConfig.for_model(family, **sizes)).double()
    inputs = {name: build(encoder)[1](TEXTS)[name] for name in ("input_ids", "attention_mask")}
    expected = model.eval()(**inputs).last_hidden_state
    for module in ("training.dropout", "core.device_operations"):
        monkeypatch.setattr(
            f"hf_w2fgn.{module}.quick_dropout", lambda values, p: rates.append((values.ndim, p)) or values
        )
    with dropout.quick_encoder(model, trainer.args.device):
        assert_close(model.train()(**inputs).last_hidden_state, expected)
    assert rates.count((4, 0.1)) == 2 and (3, 0.1) in rates
    assert model.config._attn_implementation == "sdpa"
