"""The cases are made up and model-labelled. `<KIND value>` marks what must go, and all else must stay."""

import random
import re

import pytest
from helpers import data_path

from hf_w2fgn import load_corpus, redact
from hf_w2fgn.redaction.identifiers import merge, plain_form
from hf_w2fgn.redaction.patterns import find_patterns

MARK = re.compile(r"<([A-Z]+) ([^<>]+)>")

NUMBERS = [
    "Call <PHONE (212) 555-0187> or <PHONE 212.555.0187>, <PHONE 1-800-555-0199 ext. 12>.",
    "Wife <PHONE 555-123-4567>; son <PHONE 2125550187>; desk <PHONE 212 555 0187> 2nd floor",
    "(<PHONE 212-555-0187>) and <PHONE +1 (212) 555-0187>",
    "<PHONE +44 (0)20 7946 0958>, <PHONE +49 30 901820>, <PHONE 0033 1 42 68 53 00>, <PHONE +33 6 12 34 56 78>",
    "<PHONE (+34) 963 862 600> / <PHONE 93 416 97 00>, <PHONE 985-27-36-14>, <PHONE 986 413144>",
    "家属<PHONE 13812345678>，座机<PHONE 010-62345678>转诊，<PHONE +86 138 1234 5678>，<PHONE (021)62345678>",
    "家属<PHONE １３８１２３４５６７８>或<PHONE ０１０－６２３４５６７８>",
    "1.<PHONE 13812345678>\n2.<PHONE 13912345678>",
    "x<PHONE 2125550187>please",
    "<PHONE 212-555-\n0187>, <PHONE (212)\r\n555-0187>, 家属<PHONE 138123\n45678>。",
    "<PHONE 212\u2011555\u20110187>, <PHONE 212\xa0555\xa00187>, <PHONE 138\u200b12345678>",
    "<PHONE 212-555-0187> <PHONE 212-555-0188>\n1. Rest",
    "Pager: <PHONE 555-0187>",
    "身份证<ID 11010519491231002X>。又<ID 11010519491231002x>，错的<ID 110105194912310021>",
    "旧的<ID 110105491231002>",
    "<ID 110105 19491231 002X>，<ID 1101051949\n1231002X>，<ID １１０１０５１９４９１２３１００２Ｘ>",
    "<ID 078-05-1120>, <ID 12345678Z>, <ID X1234567L>, <ID 12.345.678-Z>, <ID 28 30296154 64>",
    "<CARD 4111 1111 1111 1111> 12/27, <CARD 4111111111111111>",
    "<CARD 3782 822463 10005>, <CARD 4111 1111\n1111 1111>",
    "<ACCOUNT ES91 2100 0418 4502 0005 1332> AND <ACCOUNT GB82WEST12345698765432>",
    "MRN: <ID 0048213>, MRN#<ID A-448821>, account no. <ACCOUNT 55-10293>",
    "住院号：<ID 204817>，NºCol: <ID 28 28 20943>.",
]
ADDRESSES = [
    "Mail <EMAIL j.o'neil+x@mail.example.co.uk>. Or <EMAIL JOSÉ@EXAMPLE.ES>\nNext",
    "邮箱<EMAIL zhang_wei@example.cn>请联系<EMAIL ｌｉ＠ｅｘａｍｐｌｅ．ｃｎ>",
    "<EMAIL john.smith@\nexample.com>, <EMAIL john.\nsmith@example.com>",
    "<EMAIL jo@exam\nple.com>, <EMAIL jo@example.\ncom>",
    "Write to\n<EMAIL jo@example.com>\nthe same day",
    "See <URL https://example.org/p?id=7&n=Jo>. (<URL www.example.com/jo>)",
    "见<URL example.cn/a>。<URL http://a.example/\njo>",
    "From <IP 192.168.0.12>. And <IP 2001:db8::8a2e:370:7334>",
]
DATES = [
    "<DATE 03/14/2020>, <DATE 14.3.20>, <DATE 2020-03-14>T10:00, <DATE 20200314>",
    "<DATE 3/2020>, <DATE 03/14>, on <DATE 3/14>",
    "<DATE 3/14/2020>-<DATE 3/20/2020>, DOB<DATE 1/2/1950>, <DATE ２０２０／３／１４>, <DATE 03/14/\n2020>",
    "1.<DATE 2020-03-14> in\n2.<DATE 2020.3.20> out",
    "<DATE March 3rd, 2020>; <DATE 3 Mar 2020>; <DATE 14MAR2020>; <DATE Sept. 4>",
    "<DATE 23/010/1990>, the <DATE third of May>; in <DATE May>",
    "<DATE march 3,\n2020>; <DATE 3-5 June>; <DATE Jan '20>; <DATE 3rd of may>; since <DATE 2004>; <DATE Dec 2019>.",
    "el <DATE 3 de marzo de 2020>, <DATE 27-abril-2004>, <DATE julio del año 2011>, <DATE dos de enero>",
    "el <DATE año 2004>",
    "于<DATE 2020年3月14日>入院，<DATE 3月20号>出院，<DATE 二〇二〇年十二月三十一日>",
    "<DATE 2019年>手术，<DATE 5月份>，<DATE 2020年\n3月>",
]
STAYING = [
    "Aspirin 81 mg, 500-1000 mg q6h, 10/20/40 mg, 5/325, 1-0-1, on 1/2 tablet, 600 000 000 IU, 1200000000 units",
    "BP 120/80, 138/92/71, HR 72, pain 7/10, from 8/10 to 3/10, 2/6 murmur, 5/5 strength, titre 1/2048, 1:1280",
    "Na 138 K 4.2 Cl 101, WBC 11.2, Plt 250,000, 4.5-11.0, 1.005-1.030, 7.35/45/80/24, viral load 1200000, 10.5-12.5",
    "Platelets 650 720 810 790 640. Glucose 201 250 1980 mg. Times 1000 1200 1400 1600. Balance +1500 2000",
    "WBC 11000\n150000 platelets\n120\n135\n140",
    "She may 2 times daily; 2 may be given; May cause drowsiness; 3 weeks ago 5 were left; in 2000 ml; at 10:30:45",
    "T2N0M0, E11.9, q.i.d., 0.123456789, 3.5x10^9/L, record 100000 units, cell count 1200000/mL, 12.10.5 mg",
    "咳嗽3月，高血压10年，每日3次，血压150/90mmHg，白细胞12.3×10^9/L，青霉素8000000单位，2000毫升",
]


def found_in(text):
    return [(kind, text[start:end]) for start, end, kind in merge(find_patterns(plain_form(text)))]


@pytest.mark.parametrize("marked", NUMBERS + ADDRESSES + DATES + STAYING)
def test_what_goes_and_what_stays(marked):
    assert found_in(MARK.sub(r"\2", marked)) == MARK.findall(marked)


@pytest.mark.parametrize(
    "value", ["13812345678", "212-555-0187", "11010519491231002X", "4111 1111 1111 1111", "+34 963 862 600"]
)
def test_a_number_goes_wherever_it_is_wrapped_and_in_any_width(value):
    wide = "".join(chr(ord(character) + 0xFEE0) if character != " " else "\u3000" for character in value)
    for spelling in (value, wide):
        for at in range(2, len(value)):
            text = f"见{spelling[:at]}\r\n{spelling[at:]}者"
            assert re.fullmatch(r"见\[[A-Z]+_1\]者", redact(text, patterns_only=True)), text


def test_any_text_gives_spans_that_lie_in_it():
    rng, parts = random.Random(0), [*"0123456789" * 3, *" \n\r.-/+()@:xX年月\u200b１", "May", "tel", "www.", "a", "mg"]
    for _ in range(1500):
        text = "".join(rng.choices(parts, k=rng.randint(0, 40)))
        assert all(0 <= start < end <= len(text) for start, end, _ in find_patterns(plain_form(text)))


@pytest.mark.heavy
def test_coverage_on_meddocan_dev():
    documents = load_corpus(data_path("corpora", "meddocan", "dev.jsonl.gz"), trust_offsets=True)
    for label, least in {"FECHAS": 0.93, "CORREO_ELECTRONICO": 0.98, "NUMERO_TELEFONO": 0.95}.items():
        moved = redact(documents, patterns_only=True, keep="entities")
        words = [entity["word"] for row in moved for entity in row["entities"] if entity["entity_group"] == label]
        assert sum(bool(re.fullmatch(r"(\W*\[\w+\]\W*)+", word)) for word in words) >= least * len(words)
