"""Writing a trained model's card, and pushing the model."""

import concurrent.futures
import logging
import shutil
import tempfile
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import HfApi
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import HubStrategy

from ..core.decoding_options import STORED
from ..core.processing_learning import learn_decoding
from ..hub.card import CARD_NAME, MARK, hub_id, model_card
from ..hub.language import guess_languages
from .adapters import merged_model
from .arguments import our_options
from .checkpoints import PUSHING, no_bars
from .corpora.incomplete import is_mostly_listed, measured
from .evaluation import chosen_on_dev
from .flags import PROCESSOR_SETTINGS, recorded_values
from .record import Run

logger = logging.getLogger(__name__)

INHERITED_ON_CARD = ("gradient_accumulation_steps", "world_size", "weight_decay", "bf16", "fp16")


class CardWriter:
    def __init__(self, trainer: Run) -> None:
        self.trainer = trainer
        self.command: str | None = None  # for the card, with no path in it
        self.facts: dict[str, str | None] = {}  # more lines for the card's account of the training
        self._origin = trainer.model.config.name_or_path or ""  # set if it was loaded, and not built on an encoder
        self._origin_id = hub_id(self._origin)
        self._options: dict[str, Any] = {}

    def describe(
        self,
        language: str | list[str] | None = None,
        license: str | None = None,
        tags: str | list[str] | None = None,
        model_name: str | None = None,
        finetuned_from: str | None = None,
        tasks: str | list[str] | None = None,
        dataset_tags: str | list[str] | None = None,
        dataset: str | list[str] | None = None,
        dataset_args: str | list[str] | None = None,
    ) -> None:
        """Keep the arguments of `Trainer.create_model_card` for later cards, except `tasks` and `dataset_args`."""
        options = {
            "language": language,
            "license": license,
            "tags": _listed(tags),
            "title": model_name,
            "base_model": finetuned_from,
            "datasets": _listed(dataset_tags),
            "dataset": ", ".join(_listed(dataset)),
        }
        self._options |= {name: value for name, value in options.items() if value}

    def write(self, folder: Path, draft: Path) -> None:
        """Write the card in a draft of `folder`."""
        if _users_readme(folder):
            logger.warning("%s has a %s of its own, so no model card is written there.", folder, CARD_NAME)
        else:
            (draft / CARD_NAME).write_bytes(self.text().encode())

    def text(self) -> str:
        trainer, args, train = self.trainer, self.trainer.args, self.trainer.train_dataset
        settings = {name: getattr(trainer.processing_class, name) for name in (*PROCESSOR_SETTINGS, *STORED)}
        language = args.language or (train and guess_languages(document.text for document in train.documents))
        options: dict[str, Any] = {"language": language or None, "dataset": args.corpus_name}
        facts = {"Credit and terms": args.corpus_credit}
        if trainer.state.global_step:
            settings |= self._training_settings()
            options["decoding"] = learn_decoding(trainer.train_windows.documents)
            if is_mostly_listed(trainer.train_windows.documents):
                facts["Labels"] = "incomplete, as from a term list, which is not part of this model"
            if self._origin:
                facts["Continued from"] = self._origin_id or "a trained model in a local folder"
                options |= {"base_model": self._origin_id} if self._origin_id else {}
        facts |= self.facts | {"Time, with evaluations": self._effort()}
        options |= self._options | {"facts": facts, "command": self.command, "scores": measured(trainer.record.scores)}
        options["chosen"] = chosen_on_dev(trainer)
        options["tags"] = [*options.get("tags", ()), *(trainer.model.model_tags or ())]
        return model_card(trainer.model.config, trainer.hub_model_id, settings=settings, **options)

    def _training_settings(self) -> dict[str, Any]:
        """The arguments, but with what really happened where that differs, and without those that had no effect."""
        trainer, args, state = self.trainer, self.trainer.args, self.trainer.state
        recorded = recorded_values(args, our_options(args))
        settings: dict[str, Any] = {name: value for name, value in recorded.items() if isinstance(value, Real)}
        settings |= {name: getattr(args, name) for name in INHERITED_ON_CARD}
        settings |= {"num_train_epochs": round(state.epoch, 2), "per_device_train_batch_size": state.train_batch_size}
        if trainer.first_stage is not None:
            settings["first_stage_epochs"] = round(trainer.first_stage.state.epoch, 2)
        unused = [name for name in settings if name.startswith("first_stage") and not trainer.two_stages]
        unused += ["learning_rate"] * args.freeze_encoder
        unused += ["learning_rate", "head_learning_rate", "weight_decay"] * trainer.has_own_optimizer
        annotated = sum(document.annotated for document in trainer.train_windows.documents)
        settings |= {"training_documents": annotated, "steps": state.global_step}
        settings |= {"average_weights": True} if trainer.record.is_mean else {}
        settings |= trainer.teacher.settings if trainer.teacher else {}
        return settings | dict.fromkeys(unused)

    def _effort(self) -> str | None:
        args, seconds = self.trainer.args, self.trainer.record.seconds
        if seconds is None:
            return None
        hardware = torch.cuda.get_device_name(args.device) if args.device.type == "cuda" else args.device.type
        if args.device.type == "cpu":
            threads = torch.get_num_threads()
            hardware = f"{threads} CPU thread{'s' * (threads > 1)}"
        processes = f"{args.world_size} processes, each with " if args.world_size > 1 else ""
        return f"{seconds / 60:.1f} minutes on {processes}{hardware}"


class Publisher(TrainerCallback):
    """The stock Trainer pushes its whole output folder. This pushes a new folder with only the model in it."""

    def __init__(self, trainer: Trainer, card: CardWriter) -> None:
        self.trainer, self._card = trainer, card
        self._push: concurrent.futures.Future[Any] | None = None

    def push(
        self, message: str | None, token: str | None = None, revision: str | None = None, checkpoint: Path | None = None
    ) -> concurrent.futures.Future[Any]:
        self.wait()
        args, repo_id = self.trainer.args, str(self.trainer.hub_model_id)
        api, revision = HfApi(token=token or args.hub_token), revision or args.hub_revision
        folder = tempfile.TemporaryDirectory(dir=args.output_dir, prefix=PUSHING)
        self._stage(Path(folder.name), checkpoint)

        def upload() -> Any:
            with folder:
                if revision is not None and not revision.startswith("refs/pr"):
                    api.create_branch(repo_id, branch=revision, exist_ok=True)
                return api.upload_folder(
                    repo_id=repo_id,
                    folder_path=folder.name,
                    commit_message=message,
                    revision=revision,
                    ignore_patterns=f"*{TRAINING_ARGS_NAME}",  # a pickle of the arguments, with local paths
                )

        self._push = api.run_as_future(upload)
        return self._push

    def push_checkpoint(self, checkpoint: Path) -> None:
        """Push in the background, unless the last push is still running."""
        trainer, args = self.trainer, self.trainer.args
        busy = self._push is not None and not self._push.done() and not args.hub_always_push
        if trainer.is_world_process_zero() and args.hub_strategy != HubStrategy.END and not busy:
            trainer.callback_handler.on_push_begin(args, trainer.state, trainer.control)
            message = f"Training in progress, step {trainer.state.global_step}"
            self.push(message, checkpoint=checkpoint).add_done_callback(_report_failure)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.wait()

    def wait(self) -> None:
        if self._push is not None:
            concurrent.futures.wait([self._push])

    def _stage(self, folder: Path, checkpoint: Path | None) -> None:
        strategy = self.trainer.args.hub_strategy
        with merged_model(self.trainer), no_bars():
            Trainer.save_model(self.trainer, str(folder), _internal_call=True)
        readme = _users_readme(Path(str(self.trainer.args.output_dir)))
        (folder / CARD_NAME).write_bytes(readme if b"pipeline_tag:" in readme else self._card.text().encode())
        if checkpoint is not None and strategy in (HubStrategy.CHECKPOINT, HubStrategy.ALL_CHECKPOINTS):
            name = "last-checkpoint" if strategy == HubStrategy.CHECKPOINT else checkpoint.name
            shutil.copytree(checkpoint, folder / name)


def _users_readme(folder: Path) -> bytes:
    """The folder's README, unless it is a card that may be rewritten."""
    content = (folder / CARD_NAME).read_bytes() if (folder / CARD_NAME).exists() else b""
    return b"" if MARK.encode() in content else content


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _report_failure(push: concurrent.futures.Future[Any]) -> None:
    if error := push.exception():
        logger.warning("A push failed, and training goes on: %s", error)
