"""Stopping a run that has diverged. Trainer would go on to the end, and log its NaN losses as 0."""

from typing import Any

from torch.nn.utils import get_total_norm
from transformers import TrainerCallback, TrainerControl, TrainerState

from ..core.errors import InputError


class StopIfDiverged(TrainerCallback):
    """Looks at the weights before they are logged, scored or saved. Gradients may rightly overflow under fp16."""

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if control.should_log or control.should_evaluate or control.should_save:
            self.on_epoch_end(args, state, control, **kwargs)

    def on_epoch_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        trained = [weight.detach() for weight in kwargs["model"].parameters() if weight.requires_grad]
        if not get_total_norm(trained).isfinite():
            raise InputError(
                f"Training diverged: by step {state.global_step} the weights are no longer finite, so they were not "
                "saved. Lower learning_rate and head_learning_rate, or turn off bf16 and fp16."
            )
