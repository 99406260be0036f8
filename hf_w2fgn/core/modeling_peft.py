"""A model under peft, which freezes all that it is not told of and takes a head to be one layer, the `classifier`."""

from torch import nn

from .errors import InputError

WRAPPED = {"modules_to_save", "original_module"}  # in the names of a layer's two copies, of which peft trains one


class Adaptable(nn.Module):
    def head_modules(self) -> list[str]:
        """The outermost layers that own the weights outside the encoder, for peft's `modules_to_save`.

        peft matches a name's end, so with whole blocks it would wrap `predictor.classifier` twice, and fail to load it.
        """
        owners = {name.rpartition(".")[0] for name, _ in self.named_parameters() if not name.startswith("encoder.")}
        return sorted(name for name in owners if not any(name.startswith(f"{other}.") for other in owners))

    def check_head_trains(self) -> None:
        if not getattr(self, "peft_config", None):
            return
        paths = (name.split(".") for name, weight in self.named_parameters() if not weight.requires_grad)
        if frozen := sorted({path[0] for path in paths if WRAPPED.isdisjoint(path)} - {"encoder"}):
            raise InputError(
                f"peft has frozen the head's {', '.join(frozen)}. Give its config modules_to_save=model.head_modules()."
            )
