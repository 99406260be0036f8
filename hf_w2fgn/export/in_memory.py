"""`quantize="int8"`: the graph of an int8 export, built at each load and never written."""

import logging
from typing import Any, NoReturn

import torch

from ..core.errors import InputError
from ..runtime.exported import GraphTagger
from ..runtime.sessions import open_session
from .aims import refuse_aim
from .graph import check_onnx, trace_network

logger = logging.getLogger(__name__)


class Int8Pipeline(GraphTagger):
    """It uses up the float32 model that it is given."""

    def __init__(self, model: Any, processor: Any, batch_size: int | None = None) -> None:
        check_onnx("quantize=int8")
        refuse_aim(processor)
        logger.info("Converting the model to int8. `w2fgn export --quantize int8` does that once and for all.")
        graph = trace_network(model, int8=True).model_proto.SerializeToString()
        super().__init__(processor, open_session(graph, torch.get_num_threads()), batch_size)

    def __reduce__(self) -> NoReturn:
        raise InputError("An int8 pipeline cannot be pickled. Load it in each process, or run `w2fgn export` first.")

    def save_pretrained(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("An int8 pipeline cannot be saved or pushed. Run `w2fgn export --quantize int8` to keep one.")

    push_to_hub = save_pretrained
