"""A request in the shape of the Hub's inference API: how it is read, and how OpenAPI describes it."""

from typing import Any, NamedTuple

from ..core.errors import InputError, check_text
from ..core.streams import is_single_input
from ..core.tagger import Call
from ..core.words import join_words
from .guard import check_text_count
from .limits import MAX_DELIMITER, Limits
from .model import Model

FIELDS = ("inputs", "parameters", "options")  # the Hub's older clients send `options`, about its cache

_TEXT, _WHOLE, _SWITCH = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}
_TEXTS = {"type": "array", "items": _TEXT}
_PARAMETERS = {
    "threshold": {"anyOf": [_SHARE, {"type": "object", "additionalProperties": _SHARE}]},
    **dict.fromkeys(["allow_overlaps", "allow_gaps", "is_split_into_words"], _SWITCH),
    **dict.fromkeys(["max_entity_length", "window_size", "stride"], _WHOLE),
    "ignore_labels": _TEXTS,
    "delimiter": _TEXT,
}
_REQUEST = {
    "type": "object",
    "required": ["inputs"],
    "properties": {
        "inputs": {"anyOf": [_TEXT, _TEXTS, {"type": "array", "items": _TEXTS}]},
        "parameters": {"type": "object", "properties": _PARAMETERS},
    },
}
_ENTITY = {
    **dict.fromkeys(["entity_group", "word"], _TEXT),
    **dict.fromkeys(["start", "end"], _WHOLE),
    "score": _SHARE,
    "spans": {"type": "array", "items": {"type": "array", "items": _WHOLE}},
    "attributes": {"type": "object"},
}
_ENTITIES = {"type": "array", "items": {"type": "object", "properties": _ENTITY}}
_REPLY = {"anyOf": [_ENTITIES, {"type": "array", "items": _ENTITIES}]}
_EXAMPLE = {"inputs": "She has numbness in the fingers and toes.", "parameters": {"threshold": 0.5}}
OPENAPI = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": _REQUEST, "example": _EXAMPLE}}},
    "responses": {
        "200": {"content": {"application/json": {"schema": _REPLY}}},
        "400": {"description": "A mistake in the request, which `error` names"},
        "401": {"description": "The API key is missing or wrong"},
        "413": {"description": "The body is too large, or has too many texts"},
        "503": {"description": "The queue is full"},
    },
}


class Inference(NamedTuple):
    texts: list[Any]
    single: bool
    call: Call


def read_inference(body: dict[str, Any], model: Model, limits: Limits) -> Inference:
    if unknown := sorted(body.keys() - {*FIELDS}):
        raise InputError(f'The body has an unknown field, {unknown[0]!r:.80}. It takes "inputs" and "parameters".')
    inputs, parameters = body.get("inputs"), {} if body.get("parameters") is None else body["parameters"]
    if not isinstance(inputs, str | list):
        raise InputError('The body needs "inputs": a text, or a list of texts.')
    if not isinstance(parameters, dict):
        raise InputError('"parameters" must be an object, such as {"threshold": 0.5}.')
    parameters.pop("batch_size", None)  # it changes no result, and requests share the server's batches
    for name, value in parameters.items():
        if isinstance(value, int) and value >= 2**31:
            raise InputError(f"{name:.80} is too large.")
    if len(str(parameters.get("delimiter"))) > MAX_DELIMITER:
        raise InputError(f"delimiter must be a string of at most {MAX_DELIMITER} characters.")
    call = model.read_options(parameters)
    split = call.splitting.get("is_split_into_words", False)
    single = is_single_input(inputs, split)
    texts = [inputs] if single else list(inputs)
    check_text_count(len(texts), limits)
    for number, text in enumerate(texts):
        try:
            join_words(text, "") if split else check_text(text)
        except InputError as error:
            raise InputError(f"inputs{'' if single else f'[{number}]'}: {error}") from None
    return Inference(texts, single, call)
