"""The version of the checkpoint format."""

from .errors import InputError

# Version 2 adds the processor's decoding settings. Their defaults are how version 1 decodes, so it needs no change.
FORMAT_VERSION = 2


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"This checkpoint has format version {version}, and this release of hf_w2fgn reads up to "
            f"{FORMAT_VERSION}. Upgrade hf_w2fgn."
        )
