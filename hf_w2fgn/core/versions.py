"""The versions of the stored formats, and the one place where older settings are lifted to them."""

from difflib import get_close_matches
from typing import Any

from .decoding_options import STORED
from .errors import InputError, check_count
from .scheme_band import Band
from .text_layout import READING_FIXES

# Version 2 adds the processor's decoding settings. Version 3 adds calibration, thresholds by type and attributes.
# Version 4 adds `decoding_rule`, `layout_fixes`, `nested_types`, `aim`, relations and two word rules.
FORMAT_VERSION = 4
EXPORT_VERSION = 2  # it adds the band, and its processor has the checkpoint format 4
SETTINGS = (
    *("format_version", "entity_types", "attributes", "relations", "label_scheme", "use_glyphs", "word_rule"),
    *("layout_fixes", "window_size", "window_overlap", "max_pieces", "fold_unknown_words", *STORED),
)


def upgrade_config(config: Any) -> None:
    if _read_version("checkpoint", config.format_version, FORMAT_VERSION) < 4 and hasattr(config, "use_band"):
        config.use_band = False
    config.format_version = FORMAT_VERSION


def upgrade_export(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of export.json, but for its processor's."""
    version = check_count("export_version", settings["export_version"])
    if _read_version("export", version, EXPORT_VERSION, ", or install the export with pip") < 2:
        settings = settings | {"band": Band()._asdict()}
    return settings | {"export_version": EXPORT_VERSION}


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A stored processor's settings in the current format. The defaults of those that it lacks are how it behaved."""
    version = _read_version("checkpoint", settings.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    for name in sorted(settings.keys() - {*SETTINGS, "auto_map", "processor_class"}):
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, SETTINGS, 1))
        raise InputError(f"The model's stored settings have the key {name!r:.80}, which the processor lacks.{hint}")
    if version < 4:
        rule = "argmax" if settings.get("calibration") is None else "threshold"
        added = {"decoding_rule": rule, "layout_fixes": list(READING_FIXES)}
        settings = settings | added | dict.fromkeys(("nested_types", "aim", "relations", "relation_threshold"))
    return settings | {"format_version": FORMAT_VERSION}


def _read_version(kind: str, version: int, newest: int, other_fix: str = "") -> int:
    if version > newest:
        raise InputError(
            f"This {kind} has format version {version}, and this release of hf_w2fgn reads up to {newest}. "
            f"Upgrade hf_w2fgn{other_fix}."
        )
    return version
