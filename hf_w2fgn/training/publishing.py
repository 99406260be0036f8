"""The part of the trainer that saves a finished model, writes its card and pushes it."""

import concurrent.futures
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import HfApi
from transformers import Trainer
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import HubStrategy

from ..core.options import Decoding
from ..files import writing
from ..hub.card import CARD_NAME, MARK, model_card
from ..hub.language import guess_languages
from .adapters import is_adapted, merged_model
from .arguments import W2FGNTrainingArguments
from .stopwatch import Stopwatch

logger = logging.getLogger(__name__)

# Named one by one, because other arguments hold paths and tokens.
CARD_ARGUMENTS = (
    *("learning_rate", "head_learning_rate", "num_train_epochs", "first_stage_epochs", "joint_training"),
    *("freeze_encoder", "lora_rank", "per_device_train_batch_size", "gradient_accumulation_steps", "world_size"),
    *("warmup_steps", "weight_decay", "max_grad_norm", "bf16", "fp16", "seed", "tune_decoding"),
)
CARD_PROCESSOR_SETTINGS = ("word_rule", "window_size", "window_overlap", "fold_unknown_words", *Decoding._fields)


class PublishingTrainer(Trainer):
    """The stock Trainer pushes its whole output folder. This one pushes a new folder with only the model in it."""

    args: W2FGNTrainingArguments
    model: Any
    train_dataset: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._scores: dict[int, dict[str, Any]] = {}  # by the step that the weights are from, then by split
        self._card_options: dict[str, Any] = {}
        self.command: str | None = None  # for the card, with no path in it
        self.stopwatch = Stopwatch()
        self._push: concurrent.futures.Future[Any] | None = None

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False, *, push: bool = True) -> None:
        if _internal_call:  # a checkpoint
            super().save_model(output_dir, _internal_call=True)
            if self.args.should_save:
                self.stopwatch.save(Path(str(output_dir or self.args.output_dir)))
            return
        with merged_model(self):
            super().save_model(output_dir, _internal_call=True)
        self._write_card(Path(str(output_dir or self.args.output_dir)))
        if push and self.args.push_to_hub:
            self.push_to_hub("Model save")

    def create_model_card(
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
        """Write the card. Later cards keep what is given here. `tasks` and `dataset_args` have no effect."""
        options = {
            "language": language,
            "license": license,
            "tags": _listed(tags),
            "title": model_name,
            "base_model": finetuned_from,
            "datasets": _listed(dataset_tags),
            "dataset": ", ".join(_listed(dataset)),
        }
        self._card_options |= {name: value for name, value in options.items() if value}
        self._write_card(Path(str(self.args.output_dir)))

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Push the weights, code, tokenizer, font and card. `kwargs` go to `create_model_card`."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None
        if self.hub_model_id is None:
            if private is not None:  # init_hf_repo has no such argument in transformers 5.17
                self.args.hub_private_repo = private
            self.init_hf_repo(token=token)
        self.create_model_card(**kwargs)
        push = self._start_push(commit_message, token, revision)
        return push.result() if blocking else push

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        busy = self._push is not None and not self._push.done() and not self.args.hub_always_push
        if self.is_world_process_zero() and self.args.hub_strategy != HubStrategy.END and not busy:
            self.callback_handler.on_push_begin(self.args, self.state, self.control)
            message = f"Training in progress, step {self.state.global_step}"
            self._start_push(message, checkpoint=Path(checkpoint_folder)).add_done_callback(_report_failure)

    def _finish_current_push(self) -> None:
        if self._push is not None:
            concurrent.futures.wait([self._push])

    def _start_push(
        self, message: str | None, token: str | None = None, revision: str | None = None, checkpoint: Path | None = None
    ) -> concurrent.futures.Future[Any]:
        self._finish_current_push()
        api, repo_id = HfApi(token=token or self.args.hub_token), str(self.hub_model_id)
        revision = revision or self.args.hub_revision
        folder = tempfile.TemporaryDirectory(dir=self.args.output_dir, prefix="_pushing")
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
                    ignore_patterns=f"*{TRAINING_ARGS_NAME}",  # a pickle of the arguments, with paths and the token
                )

        self._push = api.run_as_future(upload)
        return self._push

    def _stage(self, folder: Path, checkpoint: Path | None) -> None:
        with merged_model(self):
            self._save(str(folder))
        own = _users_readme(Path(str(self.args.output_dir)))
        (folder / CARD_NAME).write_bytes(own if b"pipeline_tag:" in own else self._card().encode())
        if checkpoint is not None and self.args.hub_strategy in (HubStrategy.CHECKPOINT, HubStrategy.ALL_CHECKPOINTS):
            name = "last-checkpoint" if self.args.hub_strategy == HubStrategy.CHECKPOINT else checkpoint.name
            shutil.copytree(checkpoint, folder / name)

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Any] | None = None) -> None:
        if self.args.should_save:
            with writing(Path(str(output_dir or self.args.output_dir)), folder=True) as folder:
                super()._save(str(folder), state_dict)
                if is_adapted(self.model):  # resuming checks this file, which peft does not write
                    self.model.config.save_pretrained(folder)

    def _current_scores(self) -> dict[str, Any]:
        """The scores, by split, of the weights that the model now has."""
        best = self.args.load_best_model_at_end and not self.is_in_train and self.state.best_global_step
        return self._scores.setdefault(best or self.state.global_step, {})

    def _write_card(self, folder: Path) -> None:
        if not self.args.should_save:
            return
        if _users_readme(folder):
            logger.warning("%s has a %s of its own, so no model card is written there.", folder, CARD_NAME)
            return
        with writing(folder, folder=True) as stage:
            (stage / CARD_NAME).write_bytes(self._card().encode())

    def _card(self) -> str:
        settings = {name: getattr(self.processing_class, name) for name in CARD_PROCESSOR_SETTINGS}
        language = self.args.language
        if self.train_dataset is not None:
            language = language or guess_languages(document.text for document in self.train_dataset.documents)
            settings |= {name: getattr(self.args, name) for name in CARD_ARGUMENTS}
            settings |= {"training_documents": len(self.train_dataset.documents), "steps": self.state.global_step}
        options = {"language": language or None, "dataset": self.args.corpus_name, **self._card_options}
        options |= {"credit": self.args.corpus_credit, "command": self.command, "effort": self._effort()}
        options["tags"] = [*options.get("tags", ()), *(self.model.model_tags or ())]
        return model_card(
            self.model.config, self.hub_model_id, scores=self._current_scores(), settings=settings, **options
        )

    def _effort(self) -> str | None:
        if self.stopwatch.seconds is None:
            return None
        device = self.args.device
        hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        if device.type == "cpu":
            threads = torch.get_num_threads()
            hardware = f"{threads} CPU thread{'s' * (threads > 1)}"
        processes = f"{self.args.world_size} processes, each with " if self.args.world_size > 1 else ""
        return f"{self.stopwatch.seconds / 60:.1f} minutes on {processes}{hardware}"


def _users_readme(folder: Path) -> bytes:
    """The folder's README, unless it is a card that may be rewritten."""
    content = (folder / CARD_NAME).read_bytes() if (folder / CARD_NAME).exists() else b""
    return b"" if MARK.encode() in content else content


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _report_failure(push: concurrent.futures.Future[Any]) -> None:
    if error := push.exception():
        logger.warning("A push failed, and training goes on: %s", error)
