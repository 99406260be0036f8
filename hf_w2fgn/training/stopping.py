"""When a run ends: after a default length that suits its data, or as soon as it diverges."""

import math
from typing import Any

from torch.nn.utils import get_total_norm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..core.errors import InputError

USUAL_EPOCHS = 10
MIN_STEPS = 600  # a small corpus gets a multiple of the usual epochs, to reach about so many steps
MAX_EPOCHS = 100
BRIEF_EPOCHS, BRIEF_STEPS = 3, 300  # for a term list's labels, which a model must not learn by heart


def default_epochs(steps_per_epoch: float, *, briefly: bool = False) -> int:
    if briefly:
        return min(max(BRIEF_EPOCHS, round(BRIEF_STEPS / math.ceil(steps_per_epoch))), MAX_EPOCHS)
    return min(USUAL_EPOCHS * math.ceil(MIN_STEPS / (USUAL_EPOCHS * math.ceil(steps_per_epoch))), MAX_EPOCHS)


class DefaultLength(TrainerCallback):
    """However many epochs the default gives a run, it evaluates and saves as often as one of the usual length."""

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        skipped = round(state.epoch) % max(state.num_train_epochs // USUAL_EPOCHS, 1)
        if args.num_train_epochs is None and skipped and not control.should_training_stop:
            control.should_evaluate &= args.eval_strategy != "epoch"
            control.should_save &= args.save_strategy != "epoch"


class StopIfDiverged(TrainerCallback):
    """Trainer would go on to the end, and log its NaN losses as 0.

    This looks at the weights before they are logged, scored or saved. Gradients may rightly overflow under fp16.
    """

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if control.should_log or control.should_evaluate or control.should_save:
            self.on_epoch_end(args, state, control, **kwargs)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        trained = [weight.detach() for weight in kwargs["model"].parameters() if weight.requires_grad]
        if not get_total_norm(trained).isfinite():
            raise InputError(
                f"Training diverged: by step {state.global_step} the weights are no longer finite, so they were not "
                "saved. Lower learning_rate and head_learning_rate, or turn off bf16 and fp16."
            )
