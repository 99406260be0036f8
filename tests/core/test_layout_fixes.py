"""What the network reads of a text in each layout."""

import json
import random
import string
import textwrap

import pytest
from helpers import ROOT, TEXTS, assert_same_entities, data_path, document
from transformers import BertTokenizer

from hf_w2fgn import W2FGNProcessor, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_layout import LAYOUT_FIXES
from hf_w2fgn.core.text_words import WORD_RULES

KNOWN = "the in for a and she She took pain drug induced neck shoulder stiff ##ness ness year old Oslo DNA MRI US us"
PROSE = (
    "She took ibuprofen for the pain in her left shoulder, which began in Oslo last May. It did not help, so Dr. Berg "
    "ordered an MRI of the neck and both arms. The scan showed a small tear, and I gave her Naproxen twice a day."
)
LIST = "no fever\nshe has had pain in the left shoulder\nthe neck is supple\nno rash\nno cough"
CHINESE = (
    "患者三天前无明显诱因出现左肩和右膝疼痛，活动后加重，休息后可缓解。自行服用塞来昔布后好转，现为进一步诊治收入我科。"
)


@pytest.fixture
def processor():
    letters = string.ascii_letters + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *".,:-", *KNOWN.split()]
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys([*pieces, *(f"##{char}" for char in letters)]))}
    return W2FGNProcessor(BertTokenizer(vocab=vocabulary, do_lower_case=False), ["X"], "doses")


def read(processor, text):
    return "".join(processor.split(text).forms).strip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffshoul\xadder\u200b \u200epa\u200cin", "shoulder pain"),
        ("左\u200b肩 👨\u200d👧 ❤\ufe0f می\u200cروم", "左肩 👨\u200d👧 ❤\ufe0f می\u200cروم"),
        ("ibu-\nprofen for stiff-\r\n  ness in the shoul\xad\nder", "ibuprofen for stiffness in the shoulder"),
        ("drug-\ninduced, IL-\n2, anti-\nHIV, 6-year-\nold", "drug-induced, IL-2, anti-HIV, 6-year-old"),
        ("co-\nxyz is co-xyz, and neck-\npain is neckpain", "co-xyz is co-xyz, and neckpain is neckpain"),
        ("HIV-\nPlan: none", "HIV-. Plan: none"),
        ("Examined: neck\n\nSwelling: none", "Examined: neck. Swelling: none"),
        ("Symptoms:\nfever\ncough,\nnausea.\nheadache\n", "Symptoms: fever. cough, nausea. headache"),
        ("主诉：发热\r\n现病史：咳嗽", "主诉：发热。 现病史：咳嗽"),
        ("Severe pain in both legs since Monday\nNo fever", "Severe pain in both legs since Monday. No fever"),
        ("Pain in the left shoulder at night\n" * 3, ". ".join(["Pain in the left shoulder at night"] * 3)),
        ("She took it for\npain in the\nneck. It helped", "She took it for pain in the neck. It helped"),
        ("chest pain\nback pain\nNo fever.", "chest pain. back pain. No fever."),
        (LIST, LIST.replace("\n", ". ")),
        ("She was born and brought up in New\nYork.", "She was born and brought up in New York."),
        ("She has had a dull pain in the left\n\n\fshoulder", "She has had a dull pain in the left shoulder"),
        ("- pain in the left shoulder at night\n- a cough", "- pain in the left shoulder at night. - a cough"),
        ("Allergies: penicillin and sulfa drugs\nDrugs: none.", "Allergies: penicillin and sulfa drugs. Drugs: none."),
        ("SHE TOOK A DRUG IN OSLO FOR THE SHOULDER, 5 mg.", "She took a drug in Oslo for the shoulder, 5 mg."),
        ("An MRI of the SHOULDER in the US", "An MRI of the shoulder in the US"),
        ("MRI AND DNA. PAIN", "MRI and DNA. PAIN"),
    ],
)
def test_what_is_read(processor, text, expected):
    assert read(processor, text) == expected
    processor.layout_fixes = []
    assert read(processor, text) == " ".join(text.split())


@pytest.mark.parametrize("width", [36, 47, 60, 80, 110])
@pytest.mark.parametrize("newline", ["\n", " \r\n"])
def test_wrapped_prose_is_read_as_it_is_unwrapped(processor, width, newline):
    chinese = [CHINESE[start : start + width // 2] for start in range(0, len(CHINESE), width // 2)]
    for text, lines in ((PROSE, textwrap.wrap(PROSE, width)), (CHINESE, chinese)):
        assert processor.split(newline.join(lines))[2:] == processor.split(text)[2:]


def test_a_wide_line_does_not_unwrap_a_narrow_column(processor):
    lines = ["the pain in the neck and in the left arm"] * 5
    text = "\n".join(["=" * 100, *lines]) + "."
    assert read(processor, text).strip("=. ") == " ".join(lines)


def test_sentence_ends(processor):
    text = 'Take 2.5 mg, e.g. approx. 3 of Mrs. E. coli. "Why?" She left\n他说：“好。”再见'
    words = processor.split(text)
    assert [text[slice(*words.spans[index])] for index in words.sentences] == ['"', "She", "他", "再"]


@pytest.mark.parametrize(("several", "windows"), [(1, [6, 10, 5]), (2, [21])])
def test_a_model_that_knows_only_single_sentences_gets_them_one_at_a_time(encoder, several, windows):
    corpus = [document("a b c.", ("X", "a"))] * 9 + [document("a b! c d.")] * several
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, corpus)
    text = "no pain in the knee. she has these:\nfever\ncough\nrash\nwe saw her again today"
    for size in (None, 32):
        assert list(map(len, processor.make_windows([text], processor.windowing(size))[0].windows)) == windows


@pytest.mark.parametrize("rule", WORD_RULES)
def test_words_lie_in_order_and_hold_every_letter_that_is_read(processor, rule):
    generator, processor.word_rule = random.Random(0), rule
    parts = [*"aB1 -.:\n\r\xad\u200b\u200d左😀", "pain", "NECK", "-\n", "the pain in the neck and the arm "]
    for _ in range(300):
        text = "".join(generator.choices(parts, k=generator.randrange(25)))
        _, spans, forms, _ = processor.split(text)
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges)
        for (start, end), form in zip(spans, forms, strict=True):
            assert text[start:end] == text[start:end].strip().strip("\u200b")
            assert [*filter(str.isalnum, text[start:end].lower())] == [*filter(str.isalnum, form.lower())]
        assert sum(map(str.isalnum, "".join(forms))) == sum(map(str.isalnum, text))


def test_a_line_may_hold_only_the_separator_that_ends_an_hl7_message(processor):
    assert processor.split("pain.\r\x1c\rneck").spans == [(0, 4), (4, 5), (6, 7), (8, 12)]


def test_given_words_keep_their_edges(processor):
    text, spans, forms, _ = processor.split(["\u200bpa\xadin", "neck"], "")
    assert ([text[slice(*span)] for span in spans], forms) == (["pa\xadin", "neck"], [" pain", "neck"])


@pytest.mark.parametrize("fixes", ["hyphens", ["capitals"]])
def test_unknown_fixes_are_refused(processor, fixes):
    with pytest.raises(InputError, match=LAYOUT_FIXES[0]):
        W2FGNProcessor(processor.tokenizer, layout_fixes=fixes)


def test_an_entity_covers_its_whole_words_in_the_text_as_given(ner):
    text = "\ufeffNumb\xadness in fin-\ngers and toes\u200b"
    found, clean = ner(text), ner(TEXTS[0])
    assert [entity["word"] for entity in found] == [
        "Numb\xadness in fin-\ngers",
        "Numb\xadness in toes",
        "fin-\ngers",
        "toes",
    ]
    assert [entity["score"] for entity in found] == [entity["score"] for entity in clean]


@pytest.mark.parametrize("version", [1, 3])
def test_a_stored_model_gets_the_fixes_that_need_no_training(version):
    ner = load_pipeline(ROOT / f"tests/formats/{version}/w2ner", device="cpu")
    assert ner.processor.layout_fixes == ["invisible_characters", "hyphens", "line_breaks", "all_caps"]
    assert_same_entities([ner("左手 and Toes\u200b\n")], [ner("左手 and Toes")], tolerance=0)


def test_the_notes_that_users_reported(processor):
    def texts(name):
        lines = data_path("corpora", "notes", f"{name}.jsonl").read_bytes().splitlines()
        return [read(processor, json.loads(line)["text"]) for line in lines]

    clean = texts("soft_hyphen")[1]
    assert texts("soft_hyphen") == [clean, clean] and texts("line_end_hyphen") == [clean]
    words = processor.split(texts("glued_dose")[0])
    assert {(9, 16), (25, 34)} <= set(words.spans)
