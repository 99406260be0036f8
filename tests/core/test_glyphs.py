import hashlib
import shutil

import numpy as np
import pytest
from datasets import Dataset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from helpers import ROOT, TEXTS, build, make_trainer, trained

from hf_w2fgn import W2FGNProcessor
from hf_w2fgn.core import text_glyphs
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_glyphs import GlyphRenderer


@pytest.fixture(scope="module")
def renderer():
    return GlyphRenderer.from_file()


@pytest.fixture
def own_font(tmp_path):
    """It draws 南 as a square, 京 as nothing, and any other character as a narrow box."""

    def box(width):
        pen = TTGlyphPen(None)
        if width:
            pen.moveTo((0, 0))
            for point in [(0, 500), (width, 500), (width, 0)]:
                pen.lineTo(point)
            pen.closePath()
        return pen.glyph()

    shapes = {".notdef": box(100), "square": box(500), "blank": box(0)}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(shapes))
    builder.setupCharacterMap({ord("南"): "square", ord("京"): "blank"})
    builder.setupGlyf(shapes)
    builder.setupHorizontalMetrics(dict.fromkeys(shapes, (500, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.save(tmp_path / "own.ttf")
    return tmp_path / "own.ttf"


def noise(character):
    return np.frombuffer(hashlib.shake_128(character.encode()).digest(2500), np.uint8).reshape(50, 50)


def test_the_font_is_small_licensed_and_has_simplified_and_traditional_characters():
    path = ROOT / text_glyphs.DEFAULT_FONT
    font = TTFont(path)
    assert path.stat().st_size < 10_000_000
    assert font["name"].getDebugName(13) == (ROOT / "fonts/OFL.txt").read_text(encoding="utf-8")
    for encoding, count in [("gb2312", 6763), ("big5", 13000)]:
        wanted = {point for point in range(0x4E00, 0xA000) if chr(point).encode(encoding, "ignore")}
        assert len(wanted) >= count and wanted <= font.getBestCmap().keys()


def test_glyphs_are_distinct_grey_and_whole(renderer):
    images = np.stack([renderer.draw(character) for character in "国國一龘㐀〇"])
    assert len({image.tobytes() for image in images}) == 6 and len(np.unique(images)) > 100
    assert not images[:, [0, -1]].any() and not images[:, :, [0, -1]].any()
    assert np.ptp(images[2].any(1).nonzero()) < 8 < 40 < np.ptp(images[2].any(0).nonzero())
    assert np.array_equal(renderer.draw("国\ufe00"), images[0])


def test_other_and_lacking_characters_get_their_own_fixed_noise(renderer):
    for character in ["a", "1", "。", "あ", "😀", "e\u0301", "\U0002a6d6"]:
        assert np.array_equal(renderer.draw(character), noise(character))
    assert [renderer.lacks(character) for character in "a国\U0002a6d6"] == [False, False, True]


def test_each_character_is_drawn_once_in_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(text_glyphs, "CACHED_GLYPHS", 3)
    renderer = GlyphRenderer.from_file()
    for character in "南京南京大学":
        renderer.draw(character)
    assert (renderer.draw.cache_info().misses, renderer.draw.cache_info().currsize) == (4, 3)


def test_the_processor_gives_one_image_a_character(encoder, renderer):
    inputs = build(encoder, kind="fgn")[1](["ab 南", ""])
    assert inputs["glyph_to_word"].tolist() == [[0, 0, 1], [-1, -1, -1]]
    assert np.allclose(inputs["glyphs"][0], np.stack([noise("a"), noise("b"), renderer.draw("南")]))
    assert not inputs["glyphs"][1].any()


def test_a_very_long_word_shows_both_ends_and_warns(encoder):
    with pytest.warns(UserWarning, match="more than 128 characters"):
        (images,) = build(encoder, kind="fgn")[1]("a" + "b" * 5000 + "c")["glyphs"].numpy()
    assert len(images) == 128 and np.allclose(images[[0, -1]], [noise("a"), noise("c")])


def test_a_checkpoint_carries_a_users_font_and_training_counts_what_it_lacks(encoder, own_font, tmp_path, caplog):
    trainer = make_trainer(encoder, tmp_path / "run", kind="fgn", processor_options={"font": own_font})
    assert "training data has 15 distinct Chinese characters, of which the font lacks 14" in caplog.text
    trainer.save_model()
    own_font.unlink()
    assert "own.ttf" not in (tmp_path / "run/processor_config.json").read_text()
    shutil.copytree(tmp_path / "run", tmp_path / "outer/inner")
    processor = W2FGNProcessor.from_pretrained(tmp_path / "outer", subfolder="inner")
    (images,) = processor("南京大")["glyphs"].numpy()
    assert images[0].sum() / 255 == pytest.approx(24 * 24, rel=0.05)
    assert np.allclose(images[1:], [noise("京"), noise("大")])
    (tmp_path / "run/glyph_font.otf").unlink()
    with pytest.raises((InputError, OSError), match="glyph_font"):
        W2FGNProcessor.from_pretrained(tmp_path / "run")


def test_resuming_with_another_font_is_refused(encoder, own_font, tmp_path):
    trained(encoder, tmp_path / "run", kind="glyph_w2ner", max_steps=1)
    with pytest.raises(InputError, match="another font"):
        trained(
            encoder,
            tmp_path / "run",
            kind="glyph_w2ner",
            resume_from_checkpoint=True,
            processor_options={"font": own_font},
        )


@pytest.mark.parametrize("name", ["absent.otf", "README.md"])
def test_what_is_no_font_is_refused(name):
    with pytest.raises(InputError, match=f"Cannot read the font .*{name}"):
        GlyphRenderer.from_file(ROOT / name)


def test_the_processor_works_in_other_processes(encoder):
    _, processor = build(encoder, kind="fgn")
    options = {"padding": False, "return_tensors": None}
    mapped = Dataset.from_dict({"text": TEXTS[1:3]}).map(
        lambda rows: processor(rows["text"], **options), batched=True, num_proc=2
    )
    assert mapped[:]["glyphs"] == processor(TEXTS[1:3], **options)["glyphs"]
