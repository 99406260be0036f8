"""Characters as the grey images that CGS-CNN reads."""

import hashlib
import io
import os
import struct
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import regex
from PIL import Image, ImageDraw, ImageFont

from .errors import InputError
from .text_words import split_words

GLYPH_SIZE = 50
FONT_SIZE = 48
CACHED_GLYPHS = 8192  # 20 MB, and more characters than a large Chinese corpus uses
MAX_WORD_CHARACTERS = 128

DEFAULT_FONT = "fonts/NotoSansCJKsc-Han.otf"
_NO_CHARACTER = "\U0010ffff"
_HAN = regex.compile(r"\p{Han}")


def word_characters(word: str) -> list[str]:
    """The grapheme clusters of a word, each of which gets an image."""
    if len(word) == 1 and word.isalnum():  # nearly every word of Chinese, and splitting it would keep a GPU waiting
        return [word]
    characters = [word[start:end] for start, end in split_words(word, "characters")]
    if len(characters) <= MAX_WORD_CHARACTERS:
        return characters
    warnings.warn(
        f"A word has more than {MAX_WORD_CHARACTERS} characters. The glyphs show its beginning and its end; "
        "its offsets still cover all of it.",
        stacklevel=2,
    )
    return characters[: MAX_WORD_CHARACTERS // 2] + characters[-MAX_WORD_CHARACTERS // 2 :]


def is_chinese(character: str) -> bool:
    return _HAN.match(character) is not None


class GlyphRenderer:
    """`draw` gives a character's 50x50 bytes: its glyph, white on black, or else noise that only it has."""

    def __init__(self, font_bytes: bytes) -> None:
        _check_whole(font_bytes)
        self.font_bytes = font_bytes
        # The other layout engine is optional in Pillow, so it could give other pixels on another machine.
        self._font = ImageFont.truetype(io.BytesIO(font_bytes), FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)
        self._empty_box = self._render(_NO_CHARACTER)
        self.draw = lru_cache(CACHED_GLYPHS)(self._draw)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Open a font, by default the package's own: inside it in a wheel, beside it in a checkout."""
        if path is None:
            package = Path(__file__).parent.parent
            path = package / DEFAULT_FONT if (package / DEFAULT_FONT).exists() else package.parent / DEFAULT_FONT
        try:
            return cls(Path(path).read_bytes())
        except (OSError, struct.error) as error:
            raise InputError(f"Cannot read the font {path} ({error}). Name an OpenType or TrueType file.") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.font_bytes,)  # neither a Pillow font nor the cache pickles

    def lacks(self, character: str) -> bool:
        """Whether this is a Chinese character that the font cannot draw."""
        return is_chinese(character) and np.array_equal(self.draw(character), _noise(character))

    def _draw(self, character: str) -> np.ndarray:
        if is_chinese(character):
            image = self._render(character[0])  # without its variation selector or marks
            if image.any() and not np.array_equal(image, self._empty_box):
                return image
        return _noise(character)

    def _render(self, character: str) -> np.ndarray:
        left, top, right, bottom = self._font.getbbox(character)
        image = Image.new("L", (GLYPH_SIZE, GLYPH_SIZE))
        origin = (GLYPH_SIZE - left - right) // 2, (GLYPH_SIZE - top - bottom) // 2
        ImageDraw.Draw(image).text(origin, character, fill=255, font=self._font)
        return np.asarray(image)


def _check_whole(font: bytes) -> None:
    """FreeType opens a font whose end is missing, and then draws nothing. The table directory gives the true size."""
    start = struct.unpack_from(">I", font, 12)[0] if font.startswith(b"ttcf") else 0  # a collection's first font
    if font[start : start + 4] in (b"OTTO", b"true", b"\x00\x01\x00\x00"):
        (count,) = struct.unpack_from(">H", font, start + 4)
        if any(sum(struct.unpack_from(">II", font, start + 20 + 16 * table)) > len(font) for table in range(count)):
            raise OSError("it is cut short; copy it again")


def _noise(character: str) -> np.ndarray:
    """Uniform bytes from a hash, which unlike a generator's stream is the same in every release of every library."""
    digest = hashlib.shake_128(character.encode()).digest(GLYPH_SIZE**2)
    return np.frombuffer(digest, np.uint8).reshape(GLYPH_SIZE, GLYPH_SIZE)
