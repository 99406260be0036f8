"""Write tiny checkpoints with random weights in the current format, with the logits and entities that they give.

Run it for each new FORMAT_VERSION or EXPORT_VERSION.
The folders of earlier versions never change: the tests open them all.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from fontTools import subset
from transformers import BertConfig, BertTokenizer

from hf_w2fgn import (
    FGNConfig,
    FGNModel,
    W2FGNPipeline,
    W2FGNProcessor,
    W2NERConfig,
    W2NERModel,
    export_model,
    write_corpus,
)
from hf_w2fgn.core.versions import EXPORT_VERSION, FORMAT_VERSION

ROOT = Path(__file__).parent.parent
TEXT = "左手 and Toes"
TYPES = ["Body", "症状"]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "左", "手", "and", "toe", "##s"]


def tiny_models() -> list[Any]:
    sizes: dict[str, Any] = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    encoder = BertConfig(vocab_size=len(PIECES), max_position_embeddings=16, **sizes)
    common: dict[str, Any] = {"encoder_config": encoder.to_dict(), "entity_types": TYPES, "lstm_hidden_size": 4}
    common["attributes"] = {"negated": [True], "time": ["past", "未来"]}
    common |= {
        "relations": {"部位": [["症状", "Body"]], "with": [["症状", "症状"], ["Body", "Body"]]},
        "relation_size": 2,
    }
    grid: dict[str, Any] = {"conv_hidden_size": 2, "biaffine_size": 2, "grid_mlp_size": 2, "none_bias": 0.0}
    grid |= {"max_entity_length": 3, "max_entity_gap": 0}
    glyphs: dict[str, Any] = {"glyph_slice_size": 8}
    return [W2NERModel(W2NERConfig(**common, **grid)), FGNModel(FGNConfig(**common, **glyphs))]


def randomize(model: Any) -> None:
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, std=0.2 if name.startswith("fusion.") else 0.7)


def write_fixture(model: Any, font: Path, folder: Path) -> None:
    randomize(model)
    tokenizer = BertTokenizer(vocab={piece: i for i, piece in enumerate(PIECES)}, do_lower_case=False)
    decoding: dict[str, Any] = {
        "decoding_rule": "threshold",
        "threshold": {"Body": 0.2, "症状": 0.3},
        "calibration": [0.9, -0.1],
        "nested_types": {"症状": ["Body"]},
        "aim": {"min_recall": 0.8, "by_type": True},
        "relation_threshold": 0.05,
    }
    processor = W2FGNProcessor(tokenizer, TYPES, "doses", max_pieces=16, font=font, **decoding)
    ner = W2FGNPipeline(model.eval(), processor, device="cpu")
    while not {"attributes", "relations"} <= {name for entity in ner(TEXT) for name in entity}:
        randomize(model)
    ner.save_pretrained(folder)
    for code in folder.glob("*.py"):
        code.unlink()  # the installed classes open the fixture
    write_corpus([{"text": TEXT, "entities": ner(TEXT)}], folder / "entities.jsonl")
    (folder / "logits.json").write_text(json.dumps(model(**ner.processor(TEXT)).logits.tolist()))


def write_export(checkpoint: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        export_model(checkpoint, scratch)
        shutil.copytree(Path(scratch, "my_ner/model"), folder / "my_ner/model")  # the installed code opens it
    shutil.copy(checkpoint / "entities.jsonl", folder)


def write_checkpoints(folder: Path) -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        font = Path(scratch, "font.otf")
        subset.main([str(next(ROOT.glob("fonts/*.otf"))), f"--text={TEXT}", f"--output-file={font}", "--name-IDs=*"])
        for model in tiny_models():
            write_fixture(model, font, folder / model.config.model_type)


def main() -> None:
    if not (checkpoints := ROOT / "tests/formats" / str(FORMAT_VERSION)).exists():
        write_checkpoints(checkpoints)
    if not (exported := ROOT / "tests/formats/exports" / str(EXPORT_VERSION)).exists():
        write_export(checkpoints / "w2ner", exported)


if __name__ == "__main__":
    main()
