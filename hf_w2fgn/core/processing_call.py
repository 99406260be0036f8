"""The options of a call, checked once and the same for every interface."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from .decoding_options import Decoding, Threshold, overlay_threshold, read_share, read_switch, read_threshold
from .entities import Entity
from .errors import InputError, are_strings, check_count
from .processing_arrays import Preprocessor
from .text_windows import Windowing

SPLITTING = ("is_split_into_words", "delimiter", "window_size", "stride")
SELECTING = ("threshold", "allow_overlaps", "allow_gaps", "ignore_labels", "max_entity_length", "relation_threshold")
# Entities are always whole, and there is one framework. `pipeline()` passes on `local_files_only`.
_UNUSED = ("aggregation_strategy", "framework", "local_files_only")
_WHOLE_ENTITIES = ("simple", "first", "average", "max")


class Call(NamedTuple):
    windowing: Windowing
    decoding: Decoding
    ignored: frozenset[str] = frozenset()  # the types that are removed from a finished result

    def kept(self, entities: Sequence[Entity]) -> Sequence[Entity]:
        if not self.ignored:
            return entities
        return [
            replace(entity, relations=tuple(link for link in entity.relations if link.label not in self.ignored))
            for entity in entities
            if entity.label not in self.ignored
        ]


def read_call(processor: Preprocessor, *given: Mapping[str, Any], other_types: Sequence[str] = ()) -> Call:
    """Each mapping overrides those before it, and all the checkpoint's own. `other_types` come from a term list."""
    types = processor.entity_types
    options: dict[str, Any] = {}
    threshold: Threshold = None
    for overrides in map(known_options, given):
        options |= overrides
        threshold = overlay_threshold(threshold, read_threshold(overrides.get("threshold"), types), types)
    is_split = read_switch("is_split_into_words", options.get("is_split_into_words", False))
    delimiter = options.get("delimiter", " ") if is_split else None
    windowing = processor.windowing(options.get("window_size"), options.get("stride"), delimiter)
    decoding = processor.decoding(threshold, options.get("allow_overlaps"), options.get("allow_gaps"))
    if "max_entity_length" in options:
        decoding = decoding._replace(max_entity_length=check_count("max_entity_length", options["max_entity_length"]))
    if "relation_threshold" in options:
        decoding = decoding._replace(relation_threshold=read_share(options["relation_threshold"], "relation_threshold"))
    return Call(windowing, decoding, _read_ignored(options.get("ignore_labels", ()), [*types, *other_types]))


def known_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given and have an effect."""
    if unknown := options.keys() - {*SPLITTING, *SELECTING, *_UNUSED}:
        raise InputError(
            f"The pipeline has no option {', '.join(sorted(unknown)):.200}. "
            f"It takes {', '.join(SPLITTING + SELECTING)} and batch_size."
        )
    if options.get("framework") not in (None, "pt"):
        raise InputError(f"framework must be pt, not {options['framework']!r:.80}.")
    if getattr(strategy := options.get("aggregation_strategy"), "value", strategy) not in (None, *_WHOLE_ENTITIES):
        raise InputError(
            f"aggregation_strategy={strategy!r:.80} is not supported: the model gives whole entities and no tags of "
            f"tokens. Leave it out, or give one of {', '.join(_WHOLE_ENTITIES)}, which all do the same."
        )
    return {name: value for name, value in options.items() if value is not None and name not in _UNUSED}


def _read_ignored(labels: Any, types: Sequence[str]) -> frozenset[str]:
    """A near miss is a slip. Another name may come from a list that serves several models, and "O" is transformers'."""
    names = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    if not are_strings(names):
        raise InputError(f"ignore_labels must be a list of entity types, not {labels!r:.80}.")
    lower = {name.lower(): name for name in types}
    for name in sorted(set(names) - {*types, "O"}):
        message = f"ignore_labels names {name!r:.80}, which is not one of the model's types: {', '.join(types)}."
        if close := get_close_matches(name.lower(), lower, 1):
            raise InputError(f"{message} Did you mean {lower[close[0]]!r}?")
        warnings.warn(message, stacklevel=2)
    return frozenset(names)
