import random

import pytest
import regex

from hf_w2fgn.core.text_words import WORD_RULES, choose_word_rule, split_words

FAMILY = "👨\u200d👩\u200d👧"
NAMES = "B12 IL2 HbA1c CYP3A4 COVID19 CD40L Notch1 PIK3CA 5FU 2nd"


@pytest.mark.parametrize(
    ("rule", "text", "words"),
    [
        ("characters", "1963年 生", ["1", "9", "6", "3", "年", "生"]),
        ("characters", f"e\u0301{FAMILY}🇳🇴𠮷", ["e\u0301", FAMILY, "🇳🇴", "𠮷"]),
        ("mixed", "IL-2 isn't 5mg.", ["IL", "-", "2", "isn", "'", "t", "5mg", "."]),
        ("mixed", "用CT检查2次", ["用", "CT", "检", "查", "2", "次"]),
        ("mixed", "コーヒー한국ไทย", list("コーヒー한국ไทย")),
        ("mixed", "cafe\u0301s हिन्दी", ["cafe\u0301s", "हिन्दी"]),
        ("mixed", "a\x00b\u200bc", ["a", "\x00", "b", "\u200b", "c"]),
        ("mixed", "a \u0301b", ["a", "\u0301", "b"]),
        ("doses", "aspirin81mg metformin500 ASA81MG", ["aspirin", "81", "mg", "metformin", "500", "ASA", "81", "MG"]),
        ("doses", "warfarin2.5mg/d", ["warfarin", "2", ".", "5", "mg", "/", "d"]),
        ("doses", NAMES, NAMES.split()),
        ("digits", "Na135 5FU", ["Na", "135", "5", "FU"]),
        ("spaces", " IL-2\u3000isn't\r\nhere.\xa0", ["IL-2", "isn't", "here."]),
    ],
)
def test_words(rule, text, words):
    assert [text[start:end] for start, end in split_words(text, rule)] == words


@pytest.mark.parametrize("rule", WORD_RULES)
def test_words_cover_all_but_white_space_once(rule):
    generator = random.Random(0)
    alphabet = "aB1 \t\n\r。中𠮷\u0301\u200d\u200b\u3000\u0600😀🇳\x00\x1c-ก"
    for _ in range(300):
        text = "".join(generator.choices(alphabet, k=generator.randrange(20)))
        covered = [offset for span in split_words(text, rule) for offset in range(*span)]
        assert covered == [match.start() for match in regex.finditer(r"\S", text)]


@pytest.mark.parametrize("rule", ["mixed", "characters"])
def test_words_equal_those_of_plain_graphemes(rule):
    generator = random.Random(0)
    for _ in range(1000):
        text = "".join(generator.choices("aBé1  \n.-。中\u0301\u200d\u0600\ufe0f", k=10))
        wanted = []
        for stretch in regex.finditer(r"\S+", text):
            in_run = False
            for grapheme in regex.compile(r"\X").finditer(text, *stretch.span()):
                in_run, goes_on = rule == "mixed" and grapheme[0][0] in "aBé1", in_run
                wanted.append((wanted.pop()[0] if in_run and goes_on else grapheme.start(), grapheme.end()))
        assert split_words(text, rule) == wanted


def test_characters_are_grapheme_clusters():
    generator = random.Random(0)
    for _ in range(300):
        text = "".join(generator.choices("a🇳🇴🇳😀\u0301\u200d\u0600\u0903\x00", k=12))
        assert split_words(text, "characters") == [match.span() for match in regex.finditer(r"\X", text)]


def test_a_mostly_han_corpus_gets_characters():
    assert choose_word_rule(["1963年生，在IBM工作。"]) == "characters"
    assert choose_word_rule(["He moved to 北京 in 1963."]) == "mixed"
