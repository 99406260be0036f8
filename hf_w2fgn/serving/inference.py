"""The bodies of requests and replies: those of the Hub's inference API, and Label Studio's."""

from typing import Annotated, Any, NamedTuple

from fastapi import HTTPException
from pydantic import BaseModel, Discriminator, Field, SkipValidation, Tag, model_validator

from ..core.errors import InputError, check_count
from ..core.processing_call import Call, known_options
from ..core.text_streams import is_single_input, text_of
from .limits import MAX_DELIMITER, MAX_WINDOW_SIZE, Limits
from .model import Model

Count = Annotated[int, Field(strict=True, lt=2**31)]
# `Inference.read` checks a list's items and stops at the first mistake, where pydantic would list millions.
Inputs = Annotated[
    Annotated[str, Tag("str")] | Annotated[SkipValidation[list[str] | list[list[str]]], Tag("list")],
    Discriminator(
        lambda inputs: type(inputs).__name__,
        custom_error_type="inputs_type",
        custom_error_message="Input should be a text, or a list of texts",
    ),
]


def _about(description: str, **limits: Any) -> Any:
    return Field(default=None, description=description, **limits)


class Parameters(BaseModel, extra="allow"):
    """Each is optional, and defaults to the setting that GET /info gives."""

    # The pipeline checks the values.
    threshold: SkipValidation[float | dict[str, float] | None] = _about("The least score, for all types or for each.")
    allow_overlaps: SkipValidation[bool | None] = _about("If false, of two that share a word only the better stays.")
    allow_gaps: SkipValidation[bool | None] = _about("If false, no entity is discontinuous.")
    ignore_labels: SkipValidation[list[str] | None] = _about("Entity types to leave out.")
    max_entity_length: Count | None = _about("The most words in an entity, gaps included.")
    relation_threshold: SkipValidation[float | None] = _about("The least score of a relation.")
    window_size: Count | None = _about("The most words that the model reads at once.")
    stride: Count | None = _about("The least number of subword tokens that windows share.")
    is_split_into_words: SkipValidation[bool | None] = _about("Each input is a list of words.")
    delimiter: str | None = _about("What joins those words. Offsets count in the result.", max_length=MAX_DELIMITER)

    @model_validator(mode="before")
    @classmethod
    def keep_known(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given.pop("batch_size", None)  # it changes no result, and requests share the server's batches
        try:
            return known_options(given)
        except InputError as error:  # pydantic cannot carry a message that quotes a lone surrogate
            raise HTTPException(400, str(error)) from None


def _read_windows(size: int | None, stride: int | None, model: Model) -> dict[str, int]:
    """A request's windows share at most half their words, which bounds the work for each word.

    The Hub's `stride` counts subword tokens. A word has at least one, so as many words hold at least that many.
    """
    settings, most_tokens = model.settings, model.tagger.processor.room // 2
    largest = max(MAX_WINDOW_SIZE, settings["window_size"])
    if size is not None and check_count("window_size", size) > largest:
        raise InputError(f"window_size may be at most {largest} words, not {size}.")
    if stride is None:
        return {} if size is None else {"window_size": size, "stride": min(settings["stride"], size // 2)}
    if check_count("stride", stride, minimum=0) > (most := min((size or largest) // 2, most_tokens)):
        raise InputError(f"stride may be at most {most} subword tokens, which is half a window, not {stride}.")
    # Unless they are too narrow, windows may still grow to hold a sentence.
    is_narrow = size is None and settings["window_size"] < 2 * stride
    return {"window_size": 2 * stride} if is_narrow else {}


class Asked(NamedTuple):
    texts: list[Any]
    single: bool
    call: Call


class Inference(BaseModel, extra="forbid"):
    inputs: Inputs = Field(
        description="A text, or a list of texts.", examples=["She has numbness in the fingers and toes."]
    )
    parameters: Parameters | None = Field(default=None, examples=[{"threshold": 0.5}])
    options: Any = Field(default=None, description="Ignored. The Hub's older clients send it.", examples=[{}])

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown(cls, given: Any) -> Any:
        """pydantic would list every unknown field, which takes seconds for a body that is full of them."""
        if isinstance(given, dict) and (unknown := given.keys() - cls.model_fields.keys()):
            message = f'The body has an unknown field, {min(unknown)!r:.80}. It takes "inputs" and "parameters".'
            raise HTTPException(400, message)
        return given

    def read(self, model: Model, limits: Limits) -> Asked:
        given = self.parameters or Parameters()
        call = model.read_options(dict(given) | _read_windows(given.window_size, given.stride, model))
        single = is_single_input(self.inputs, call.windowing.delimiter is not None)
        texts: list[Any] = [self.inputs] if single else list(self.inputs)
        limits.check("max_texts", len(texts))
        for number, text in enumerate(texts):
            try:
                whole = text_of(text, call.windowing.delimiter)
            except InputError as error:
                raise InputError(f"inputs{'' if single else f'[{number}]'}: {error}") from None
            limits.check("max_text_length", len(whole))
        return Asked(texts, single, call)


class Setup(BaseModel):
    label_config: str | None = Field(default=None, alias="schema")


class Tasks(BaseModel):
    label_config: str | None = None
    tasks: list[Any]


class Relation(BaseModel):
    """It stands on its subject, and names its object."""

    type: str
    entity_group: str
    word: str
    spans: list[tuple[int, int]]
    score: float


class Entity(BaseModel):
    """Offsets count Unicode code points, and ends are exclusive."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int
    spans: list[tuple[int, int]]
    attributes: dict[str, bool | str] = {}
    code: str | None = None
    code_name: str | None = None
    code_score: float | None = None
    relations: list[Relation] = []


class Refusal(BaseModel):
    error: str


Entities = list[Entity]
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"model": Refusal, "description": "A mistake in the request"},
    401: {"model": Refusal, "description": "The API key is missing or wrong"},
    413: {"model": Refusal, "description": "The request passes a limit"},
    503: {"model": Refusal, "description": "The queue is full, or the server is stopping"},
    "default": {"model": Refusal, "description": "Another error"},  # without it, FastAPI documents a 422
}
