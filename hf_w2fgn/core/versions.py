"""The version of the checkpoint format, and the one place where older settings are lifted to it."""

from difflib import get_close_matches
from typing import Any

from .decoding_options import STORED
from .errors import InputError
from .text_layout import READING_FIXES

# Version 2 adds the processor's decoding settings. Version 3 adds calibration, thresholds by type and attributes.
# Version 4 adds `decoding_rule`, `layout_fixes`, `nested_types`, `aim`, relations and two word rules.
FORMAT_VERSION = 4
SETTINGS = (
    *("format_version", "entity_types", "attributes", "relations", "label_scheme", "use_glyphs", "word_rule"),
    *("layout_fixes", "window_size", "window_overlap", "max_pieces", "fold_unknown_words", *STORED),
)


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"This checkpoint has format version {version}, and this release of hf_w2fgn reads up to "
            f"{FORMAT_VERSION}. Upgrade hf_w2fgn."
        )


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A stored processor's settings in the current format. The defaults of those that it lacks are how it behaved."""
    check_format_version(version := settings.get("format_version", FORMAT_VERSION))
    for name in sorted(settings.keys() - {*SETTINGS, "auto_map", "processor_class"}):
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, SETTINGS, 1))
        raise InputError(f"The model's stored settings have the key {name!r:.80}, which the processor lacks.{hint}")
    if version < 4:
        rule = "argmax" if settings.get("calibration") is None else "threshold"
        added = {"decoding_rule": rule, "layout_fixes": list(READING_FIXES)}
        settings = settings | added | dict.fromkeys(("nested_types", "aim", "relations", "relation_threshold"))
    return settings | {"format_version": FORMAT_VERSION}
