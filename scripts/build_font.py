#!/usr/bin/env python
"""Build the glyph font from Noto Sans CJK. It needs fonttools.

    python scripts/build_font.py NotoSansCJK-Regular.ttc

A checkpoint keeps the font that it was trained with, so a rebuilt font changes only new models.
"""

import argparse
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTCollection

FONTS = Path(__file__).parent.parent / "fonts"
FAMILY = "Noto Sans CJK SC"
LICENCE_NAME_ID = 13

# Only Han characters are drawn. Of the last three ranges the source has a part.
RANGES = {
    "radicals": (0x2E80, 0x2FDF),
    "iteration marks and numerals": (0x3005, 0x303B),
    "Extension A": (0x3400, 0x4DBF),
    "unified ideographs": (0x4E00, 0x9FFF),
    "compatibility ideographs": (0xF900, 0xFAFF),
    "Extensions B to F": (0x20000, 0x2FA1F),
    "Extension G": (0x30000, 0x3134F),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the glyph font.")
    parser.add_argument("collection", help="NotoSansCJK-Regular.ttc, as in Debian's fonts-noto-cjk")
    parser.add_argument("--output", type=Path, default=FONTS / "NotoSansCJKsc-Han.otf")
    args = parser.parse_args()

    font = next(font for font in TTCollection(args.collection).fonts if font["name"].getDebugName(1) == FAMILY)
    font.recalcTimestamp = False  # the same source gives the same bytes
    # The missing-character box stays, since drawing it is how a lacking character is recognised.
    subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False, name_IDs=["*"], notdef_outline=True))
    subsetter.populate(unicodes=[point for first, last in RANGES.values() for point in range(first, last + 1)])
    subsetter.subset(font)
    # Checkpoints carry the font as one file, and the licence must go with every copy.
    font["name"].setName((FONTS / "OFL.txt").read_text(encoding="utf-8"), LICENCE_NAME_ID, 3, 1, 0x409)
    font.save(args.output)
    print(f"{args.output}: {len(font.getBestCmap())} characters, {args.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
