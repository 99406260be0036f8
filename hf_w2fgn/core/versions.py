"""The version of the checkpoint format, and the one place where older settings are lifted to it."""

from typing import Any

from .errors import InputError

# Version 2 adds the processor's decoding settings. Version 3 adds calibration, thresholds by type and attributes.
# Version 4 adds `decoding_rule`.
FORMAT_VERSION = 4


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"This checkpoint has format version {version}, and this release of hf_w2fgn reads up to "
            f"{FORMAT_VERSION}. Upgrade hf_w2fgn."
        )


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A stored processor's settings in the current format. The defaults of those that it lacks are how it behaved."""
    check_format_version(version := settings.get("format_version", FORMAT_VERSION))
    if version < 4:
        settings = settings | {"decoding_rule": "argmax" if settings.get("calibration") is None else "threshold"}
    return settings | {"format_version": FORMAT_VERSION}
