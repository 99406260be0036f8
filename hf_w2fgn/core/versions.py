"""The version of the checkpoint format."""

from .errors import InputError

# Version 2 adds the processor's decoding settings. Version 3 adds calibration, thresholds by type and attributes.
# The defaults are how the earlier versions behave, so their files need no change.
FORMAT_VERSION = 3


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"This checkpoint has format version {version}, and this release of hf_w2fgn reads up to "
            f"{FORMAT_VERSION}. Upgrade hf_w2fgn."
        )
