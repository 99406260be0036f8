"""The sizes of FGN's out-of-sync sliding window."""

from typing import NamedTuple

from .errors import InputError

GLYPH_VECTOR_SIZE = 64
GLYPH_SLICE_SIZE = 8


class Slices(NamedTuple):
    """The paper's kc, sc, kg and sg."""

    character_slice_size: int
    character_slice_stride: int
    glyph_slice_size: int
    glyph_slice_stride: int

    @property
    def number(self) -> int:
        return (GLYPH_VECTOR_SIZE - self.glyph_slice_size) // self.glyph_slice_stride + 1


def choose_slices(width: int, kc: int | None, sc: int | None, kg: int, sg: int | None) -> Slices:
    """Fill in the sizes that are None, so that a `width`-wide vector and a glyph vector give as many slices.

    The character's slices are the glyph's times width / 64. Where that is not whole, the stride is rounded down and
    the size makes up the rest.
    """
    rest = GLYPH_VECTOR_SIZE - kg
    if sg is None:  # 1, unless the encoder is too narrow for a stride of its own
        sg = next((s for s in range(1, rest + 1) if rest % s == 0 and width * s >= GLYPH_VECTOR_SIZE), max(rest, 1))
    steps = rest // sg
    if sc is None:
        sc = max(1, width * sg // GLYPH_VECTOR_SIZE if kc is None or steps < 1 else (width - kc) // steps)
    if kc is None:
        kc = width - steps * sc
    if rest >= 0 and rest % sg == 0 and kc >= 1 and width - kc == steps * sc:
        return Slices(kc, sc, kg, sg)
    working = choose_slices(width, None, None, GLYPH_SLICE_SIZE if width > 1 else GLYPH_VECTOR_SIZE, None)
    raise InputError(
        "The character and glyph vectors must give one whole number of slices, n = (dc - kc)/sc + 1 = "
        f"(dg - kg)/sg + 1, but here that reads ({width} - {kc})/{sc} + 1 = ({GLYPH_VECTOR_SIZE} - {kg})/{sg} + 1. "
        f"A choice that works: {', '.join(f'{name}={size}' for name, size in working._asdict().items())}."
    )
