"""The choices that turn a model's scores into entities."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .entities import WordEntity
from .errors import InputError, check_choice
from .scheme_band import UNBOUNDED, Band

Threshold = float | dict[str, float] | None  # one for all types, or one for each
NestedTypes = dict[str, list[str]] | None  # the types that may lie inside each type. None allows all

USUAL_THRESHOLD = 0.5  # where unlikely candidates are decoded too, unless another is tuned or given
MIN_SPAN_SCORE = 0.05  # under the argmax rule, in a grid with no gaps, a less likely cell is no candidate
MIN_FLOOR = 0.0002  # under the threshold rule, a less likely cell or span is no candidate at any threshold

DECODING_RULES = ("argmax", "threshold")  # the papers' likeliest reading, or all that is likely enough
# What a checkpoint keeps of a `Decoding`.
STORED = (
    *("decoding_rule", "threshold", "allow_overlaps", "allow_gaps", "calibration", "nested_types", "aim"),
    "relation_threshold",
)


class Search(NamedTuple):
    """What a decoder looks for, and so what a network must give. An export's graph has the first three as inputs."""

    gaps: Any
    margin: Any  # a cell is of no use unless some class's logit is more than NONE's plus this
    max_length: Any = UNBOUNDED  # in words, gaps included
    floor: float | None = None

    @classmethod
    def of(cls, gaps: bool = True, floor: float | None = None, max_length: int | None = None) -> "Search":
        """With a `floor`, all that is at least so likely. Without, the likeliest reading."""
        odds = floor or (1.0 if gaps else MIN_SPAN_SCORE)
        return cls(gaps, math.log(odds), min(max_length or UNBOUNDED, UNBOUNDED), floor)

    @classmethod
    def widest(cls, searches: Iterable["Search"]) -> "Search":
        """One that needs every cell that any of these needs."""
        gaps, margins, lengths, _ = zip(*searches, strict=True)
        return cls(any(gaps), min(margins), max(lengths))

    @property
    def band(self) -> Band:
        """The cells that it reads. Even without gaps it reads those of neighbours, to see if an entity is too long."""
        return Band(self.max_length - 1, (self.max_length - 2) * self.gaps + 1)


class Calibration(NamedTuple):
    """Platt's scaling: logit(score) = slope * logit(the network's probability) + shift."""

    slope: float = 1.0
    shift: float = 0.0

    def score(self, probability: float) -> float:
        return _sigmoid(self.slope * logit(probability) + self.shift)

    def floor(self, threshold: float) -> float:
        """A little below the probability that scores `threshold`, so that rounding loses nothing."""
        return max(0.999 * _sigmoid((logit(threshold) - self.shift) / self.slope), MIN_FLOOR)


@dataclass(frozen=True)
class Aim:
    """What a threshold is tuned for: F1, within a least recall or precision if one is given."""

    min_recall: float | None = None
    min_precision: float | None = None
    by_type: bool = False

    def __post_init__(self) -> None:
        if self.min_recall is not None and self.min_precision is not None:
            raise InputError("Give min_recall or min_precision, not both.")
        if self.measure:
            read_share(self.least, f"min_{self.measure}")

    @property
    def measure(self) -> str | None:
        return "recall" if self.min_recall is not None else None if self.min_precision is None else "precision"

    @property
    def least(self) -> float:
        return self.min_recall or self.min_precision or 0.0

    def to_dict(self) -> dict[str, Any] | None:
        return {name: value for name, value in asdict(self).items() if value is not None and value is not False} or None


class Decoding(NamedTuple):
    """All that decides which entities come of a network's outputs. `Preprocessor.decoding` makes one for a call."""

    decoding_rule: str = "argmax"
    threshold: Threshold = None
    allow_overlaps: bool = True
    allow_gaps: bool = True  # off, a grid is read from its THW cells alone
    calibration: Calibration = Calibration()
    nested_types: NestedTypes = None
    aim: dict[str, Any] | None = None  # the fields of the `Aim` that the threshold was tuned for
    drop_gaps: bool = False  # leave out the discontinuous entities, and change nothing else
    max_entity_length: int | None = None
    relation_threshold: float | None = None  # None for the usual one

    @property
    def search(self) -> Search:
        """What must be found so that nothing which reaches the threshold is missed."""
        lowest = min(self.threshold.values()) if isinstance(self.threshold, dict) else self.threshold or 0.0
        floor = self.calibration.floor(lowest) if self.decoding_rule == "threshold" else None
        return Search.of(self.allow_gaps, floor, self.max_entity_length)

    @property
    def finds_unlikely(self) -> bool:
        """Whether the search gives more than the one likeliest reading."""
        return self.decoding_rule == "threshold" or not self.allow_gaps

    def passes(self, entity: WordEntity) -> bool:
        return entity.score >= threshold_of(self.threshold, entity.label)

    def allows(self, entity: WordEntity, others: Iterable[WordEntity]) -> bool:
        """Whether an entity may stand beside these, each of which shares a word with it."""
        if not self.allow_overlaps:
            return not any(others)
        return self.nested_types is None or all(
            inner.label in self.nested_types.get(outer.label, ())
            for other in set(others)
            for outer, inner in ((entity, other), (other, entity))
            if set(inner.words) <= set(outer.words)
        )


def logit(probability: float) -> float:
    probability = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(probability / (1 - probability))


def _sigmoid(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2


def read_calibration(values: Any, rule: str) -> list[float]:
    """Check a decoding rule and its calibration. None leaves the scores as they are."""
    check_choice("decoding_rule", rule, DECODING_RULES)
    values = Calibration() if values is None else values
    numbers = isinstance(values, Sequence) and all(isinstance(value, Real) and math.isfinite(value) for value in values)
    if not numbers or len(values) != 2 or values[0] <= 0:
        raise InputError(f"calibration must be a positive slope and a shift, not {values!r}. Run `w2fgn tune` again.")
    if rule == "argmax" and tuple(values) != Calibration():
        raise InputError("A calibration fits the threshold rule's scores only. For argmax, give calibration=None.")
    return [float(value) for value in values]


def read_aim(aim: Any) -> Aim:
    try:
        return Aim(**aim or {})
    except TypeError:
        raise InputError(f'aim must be like {{"min_recall": 0.8, "by_type": true}}, not {aim!r:.80}.') from None


def read_nested_types(given: Any) -> NestedTypes:
    if given is not None and not (isinstance(given, dict) and all(isinstance(types, list) for types in given.values())):
        raise InputError(f'nested_types must be like {{"Symptom": ["Body"]}}, not {given!r:.80}.')
    return given


def read_threshold(threshold: Any, types: Sequence[str] | None = None) -> Threshold:
    """Check a threshold, or a mapping from some of the `types` to theirs."""
    if not isinstance(threshold, Mapping):
        return None if threshold is None else read_share(threshold)
    if types is not None and (unknown := [name for name in threshold if name not in types]):
        raise InputError(f"threshold names the type {unknown[0]!r:.80}, which the model lacks. It has {list(types)}.")
    return {name: read_share(value) for name, value in threshold.items()}


def read_share(value: Any, name: str = "threshold") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value <= 1:  # type: ignore[operator]
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r:.80}.")
    return float(value)


def threshold_of(threshold: Threshold, label: str) -> float:
    return threshold.get(label, 0.0) if isinstance(threshold, dict) else threshold or 0.0


def overlay_threshold(under: Threshold, over: Threshold, types: Sequence[str]) -> Threshold:
    """`over` takes the place of `under`, for the types that it names."""
    if isinstance(over, dict) and under is not None:
        return (under if isinstance(under, dict) else dict.fromkeys(types, under)) | over
    return under if over is None else over


def read_switch(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r:.80}.")
    return bool(value)
