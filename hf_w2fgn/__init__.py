"""Flat, nested and discontinuous named-entity recognition as Hugging Face models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core.saving import BEFORE_PUSH

if TYPE_CHECKING:
    from .core.configuration_fgn import FGNConfig as FGNConfig
    from .core.configuration_w2ner import W2NERConfig as W2NERConfig
    from .core.modeling_fgn import FGNModel as FGNModel
    from .core.modeling_w2ner import W2NERModel as W2NERModel
    from .core.pipeline_w2fgn import W2FGNPipeline as W2FGNPipeline
    from .core.processing_w2fgn import W2FGNProcessor as W2FGNProcessor
    from .corpus.dataframes import to_dataframe as to_dataframe
    from .corpus.dataset import load_corpus as load_corpus
    from .corpus.splitting.dealing import split_corpus as split_corpus
    from .corpus.writing import write_corpus as write_corpus
    from .counts.counting import count_entities as count_entities
    from .cues.applying import apply_cues as apply_cues
    from .export.writing import export_model as export_model
    from .jobs.arrow import tag_batches as tag_batches
    from .labelling.llm import label_with_llm as label_with_llm
    from .labelling.selecting import select_texts as select_texts
    from .redaction.batches import redact_batches as redact_batches
    from .redaction.redactor import redact as redact
    from .runtime.loading import load_pipeline as load_pipeline
    from .runtime.models import register as register
    from .runtime.term_lists import load_terms as load_terms
    from .runtime.tuning import tune_model as tune_model
    from .scoring.bands import calibration_error as calibration_error
    from .scoring.metrics import score_entities as score_entities
    from .scoring.mistakes import list_errors as list_errors
    from .scoring.report import evaluate_entities as evaluate_entities
    from .scoring.report import summarize_runs as summarize_runs
    from .serving.server import serve as serve
    from .training.arguments import W2FGNTrainingArguments as W2FGNTrainingArguments
    from .training.data.collating import W2FGNCollator as W2FGNCollator
    from .training.distillation.run import distill as distill
    from .training.trainer import W2FGNTrainer as W2FGNTrainer
    from .view.page import show_entities as show_entities
    from .view.score_tables import write_errors as write_errors

__version__ = "0.4.0"

METRIC_PATH = str(Path(__file__).with_name("entity_f1.py"))  # for `evaluate.load`

_MODULES = {
    "FGNConfig": "core.configuration_fgn",
    "FGNModel": "core.modeling_fgn",
    "W2FGNCollator": "training.data.collating",
    "W2FGNPipeline": "core.pipeline_w2fgn",
    "W2FGNProcessor": "core.processing_w2fgn",
    "W2FGNTrainer": "training.trainer",
    "W2FGNTrainingArguments": "training.arguments",
    "W2NERConfig": "core.configuration_w2ner",
    "W2NERModel": "core.modeling_w2ner",
    "apply_cues": "cues.applying",
    "count_entities": "counts.counting",
    "calibration_error": "scoring.bands",
    "evaluate_entities": "scoring.report",
    "list_errors": "scoring.mistakes",
    "export_model": "export.writing",
    "distill": "training.distillation.run",
    "label_with_llm": "labelling.llm",
    "load_corpus": "corpus.dataset",
    "load_pipeline": "runtime.loading",
    "load_terms": "runtime.term_lists",
    "redact": "redaction.redactor",
    "redact_batches": "redaction.batches",
    "register": "runtime.models",
    "score_entities": "scoring.metrics",
    "select_texts": "labelling.selecting",
    "serve": "serving.server",
    "show_entities": "view.page",
    "summarize_runs": "scoring.report",
    "tag_batches": "jobs.arrow",
    "to_dataframe": "corpus.dataframes",
    "tune_model": "runtime.tuning",
    "split_corpus": "corpus.splitting.dealing",
    "write_corpus": "corpus.writing",
    "write_errors": "view.score_tables",
}
__all__ = sorted(_MODULES)


def _fill_blank_card(folder: Any, config: Any, repo_id: str) -> None:
    from .hub.card import fill_blank_card

    fill_blank_card(folder, config, repo_id)


BEFORE_PUSH.append(_fill_blank_card)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name[0].isupper():
        import_module(".runtime.models", __name__).register()
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
