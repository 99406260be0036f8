import csv
import io
import sys

import pytest

from hf_w2fgn.core.errors import InputError

SENTENCES = [
    [("Ina", "B-PER"), ("Brook", "I-PER"), ("left", "O"), ("Tarn", "B-LOC"), (",", "O"), ('"', "O"), ("early", "O")],
    [("#", "O"), ("3", "O"), ("is", "O"), ("shut", "O")],
    [("See", "O"), ("Lake", "B-LOC"), ("Ormo", "I-LOC"), ("now", "O")],
]
RIGHT = [
    ('Ina Brook left Tarn , " early', [("PER", "Ina Brook"), ("LOC", "Tarn")]),
    ("# 3 is shut", []),
    ("See Lake Ormo now", [("LOC", "Lake Ormo")]),
]


def table(row, between="\n", above=""):
    """`row` is given the sentence's number, the token's number, the token and the tag."""
    return between.join(
        above + "".join(row(s, n, *pair) + "\n" for n, pair in enumerate(pairs, 1))
        for s, pairs in enumerate(SENTENCES, 1)
    )


def delimited(*cells, delimiter=","):
    csv.writer(line := io.StringIO(), delimiter=delimiter, lineterminator="").writerow(cells)
    return line.getvalue()


def of_type(tag, label):
    return tag if label in tag else "O"


def conllu(s, n, word, tag):
    contraction = f"{n}-{n + 1}\tleft'\t_\t_\t_\t_\t_\t_\t_\t_\n" * (word == "left")
    return f"{contraction}{n}\t{word}\t{word}\tX\t_\tCase=Nom\t0\tdep\t_\t{'_' if tag == 'O' else f'Gloss=a|NE={tag}'}"


SHAPES = {
    "a layer for each type": table(lambda s, n, w, t: f"{w}\t{of_type(t, 'PER')}\t{of_type(t, 'LOC')}\tO\t"),
    "a layer with blanks": table(
        lambda s, n, w, t: f"{w} {t.replace('LOC', '') if 'PER' in t else '_'} {of_type(t, 'LOC')}"
    ),
    "chunks": table(lambda s, n, w, t: f"{w} NN {'B-NP' if n % 3 else 'O'} {t}"),
    "chunks last": table(lambda s, n, w, t: f"{w} {t} {'B-NP' if n % 3 else 'O'}"),
    "numbers with a slip": table(lambda s, n, w, t: f"{n + (n > 2)}\t{w}\t{t}"),
    "numbers and no blank line": table(lambda s, n, w, t: f"{n - 1} {w} {t}", between=""),
    "offsets first": table(lambda s, n, w, t: f"{7 * n}\t{7 * n + 5}\t{w}\t{t}"),
    "sentence numbers": table(lambda s, n, w, t: f"{s}\t{w}\t{t}", between=""),
    "sentence names": table(lambda s, n, w, t: f"doc-s{s} {n} {w} {t}", between=""),
    "sentence numbers last": table(lambda s, n, w, t: f"{w} {t} {s}", between=""),
    "a feature of 0 and 1": table(lambda s, n, w, t: f"{w} {int(n > 2)} {t}"),
    "tag first": table(lambda s, n, w, t: f"{t}\t{w}"),
    "columns after the tag": table(
        lambda s, n, w, t: f"{n}\t{w}\t{t}\t-\tanna", above="# newdoc id = 1\n# text = a O\n"
    ),
    "comments": table(lambda s, n, w, t: f"{w} _ {t}", above="# id 4f\tsource=web\n#\n"),
    "numbered DOCSTART": "0 -DOCSTART- O\n\n" + table(lambda s, n, w, t: f"{n} {w} {t}"),
    "header": "Token\tNER\n" + table(lambda s, n, w, t: f"{w}\t{t}"),
    "header in each part": table(lambda s, n, w, t: f"{w} {t}", between="", above="word tag\n"),
    "title and header": "Export of 3 May\n\nword\ttag\n" + table(lambda s, n, w, t: delimited(w, t, delimiter="\t")),
    "Kaggle": "Sentence #,Word,POS,Tag\n"
    + table(lambda s, n, w, t: delimited(f"Sentence: {s}" * (n == 1), w, "X", t), between=""),
    "Kaggle with a blank row": "Sentence #,Word,Tag\n"
    + table(lambda s, n, w, t: ",,\n" * (n == 2) + delimited(f"Sentence: {s}" * (n == 1), w, t), between=""),
    "Kaggle with tabs": "Sentence #\tWord\tTag\n" + table(lambda s, n, w, t: f"Sentence: {s}\t{w}\t{t}", between=""),
    "pandas": ",labels,words,sentence_id\n" + table(lambda s, n, w, t: delimited(9 * s + n, t, w, s), between=""),
    "semicolons": table(lambda s, n, w, t: delimited(w, t, delimiter=";"), between=";\n"),
    "underscores": table(lambda s, n, w, t: f"{w} {t.replace('-', '_')}"),
    "suffixes": table(lambda s, n, w, t: f"{w} {'-'.join(t.split('-')[::-1])}"),
    "no prefix": table(lambda s, n, w, t: f"{w}\tNN\t{t.split('-')[-1]}"),
    "CoNLL-U": table(conllu, above="# sent_id = 1\n"),
    "items": "".join(" ".join(f"{w}|X|{t}" for w, t in pairs) + "\n" for pairs in SENTENCES),
    "slashes": "".join(" ".join(f"{w}/{t}" for w, t in pairs) + "\n" for pairs in SENTENCES),
    "an item on each line": table(lambda s, n, w, t: f"{w}|{t}"),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_table_reads_the_same_in_any_shape(found, name):
    assert found(SHAPES[name]) == RIGHT
    assert found("\ufeff\r\n" + SHAPES[name].replace("\n", "\r\n") + "\r\n\r\n") == RIGHT


NESTED = [("Bank of Tarn shut", [("ORG", "Bank of Tarn"), ("LOC", "Tarn")])]


@pytest.mark.parametrize(
    "content",
    [
        "Bank B-ORG O\nof I-ORG O\nTarn I-ORG B-LOC\nshut O O\n",
        "Bank B-ORG\nof I-ORG\nTarn I-ORG B-LOC\nshut O\n",
        "Bank\tB-ORG\tO\nof\tI-ORG\tO\nTarn\tI-ORG\tB-LOC\nshut\tO\n",
        "Bank B-ORG\nof I-ORG\nTarn L-ORG|U-LOC\nshut O\n",
        "Bank B-ORG\nof I-ORG\nTarn B-LOC+I-ORG\nshut O\n",
    ],
)
def test_nested_entities(found, content):
    assert found(content) == NESTED


def test_nesting_within_one_type(found):
    assert found("aa B-X|B-X\nbb I-X|I-X\ncc I-X\ndd O\n")[0][1] == [("X", "aa bb"), ("X", "aa bb cc")]


def test_the_columns_that_were_read_are_reported_and_can_be_picked(found, caplog):
    content = (
        "word\tchunk\touter\tinner\nBank\tB-NP\tB-ORG\tO\nof\tO\tI-ORG\tO\nTarn\tB-NP\tI-ORG\tB-LOC\nshut\tO\tO\tO\n"
    )
    assert found(content) == NESTED
    assert "tags from columns 3 (outer), 4 (inner)" in caplog.text and "column 2 (chunk) are not" in caplog.text
    assert found(content, label_column="Inner")[0][1] == [("LOC", "Tarn")]
    assert found(content, label_column="3,4") == NESTED


def test_word_segmentation_is_no_layer(found):
    rows = "南 B-ns B-LOC\n京 E-ns I-LOC\n好 S-a O\n\n" * 10
    assert found(rows) == [("南京好", [("LOC", "南京")])] * 10


def test_tags_can_be_named(found):
    numbered = table(lambda s, n, w, t: f"{n} {w} {['O', 'B-PER', 'I-PER', 'B-LOC', 'I-LOC'].index(t)}")
    for names in (["O", "B-PER", "I-PER", "B-LOC", "I-LOC"], "O,B-PER,I-PER,B-LOC,I-LOC"):
        assert found(numbered, tag_names=names) == RIGHT
    with pytest.raises(InputError, match=r"line 4: .* the tag 3, a number with no name"):
        found(numbered, tag_names=["O", "B-PER", "I-PER"])
    assert found("p53 B\ngene I\nis O\n", tag_names=["B=B-G", "I=I-G"]) == [("p53 gene is", [("G", "p53 gene")])]
    assert found('{"tokens": ["Tarn", "is"], "tags": [1, 0]}', tag_names=["O", "LOC"]) == [
        ("Tarn is", [("LOC", "Tarn")])
    ]


def test_a_type_may_hold_a_space_or_a_sign(found):
    assert found("in -X- _ O\nOld -X- _ B-Place Name\nTarn -X- _ I-Place Name\n")[0][1] == [("Place Name", "Old Tarn")]
    assert found("in O\ngcc B-C++\nrt B-A/B\n")[0][1] == [("C++", "gcc"), ("A/B", "rt")]


def test_a_data_sets_nested_tags_are_read_too(found):
    record = '{"tokens": ["Bank", "of", "Tarn", "shut"], "ner_tags": ["B-ORG", "I-ORG", "I-ORG", "O"], '
    assert found(record + '"nested_ner_tags": ["O", "O", "B-LOC", "O"]}') == NESTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\nb B-X,B-Y\n", "line 2: .*several tags in one cell"),
        ("a O\nb O\nc X|Y\n", "line 3: .*several tags in one cell"),
        ("a B\nb I\nc O\n", "line 1: .*no type.*--tag_names"),
        ("a 0\nb 1\n", "line 1: .*a number.*--tag_names"),
        ("a B-X\nb X\nc O\nd O\n", "line 2: .*does not end in a tag"),
        ("a B-X\nb O\nc B-X junk\n", "line 3: .*3 columns where 2"),
        ("a NN B-NP O\nb NN B-NP\nc NN O O\n", "line 2: .*3 columns where 4"),
        ("a NN B-NP 0\nb NN I-NP 3\n", "line 1: .*a number"),
        ("The DT\ncat NN\n", "not recognised.*The formats that are read"),
        ("text,label\nso good,positive\nso bad,negative\n", "not recognised"),
        ('{"tokens": ["The", "cat"], "ner_tags": ["DT", "NN"]}', "'DT' is not a tag"),
        ("O B-X I-X\nO O\n", "holds only tags"),
        ("他/r 在/p 南京/ns\n", "word/tag items"),
        ("他在{{LOC:南京}}。\n", "inline marks"),
        ("他在[@南京#LOC*]。\n", "YEDDA"),
        ('<?xml version="1.0"?>\n<collection/>', "is XML"),
    ],
)
def test_what_cannot_be_read_is_named(found, content, message):
    with pytest.raises(InputError, match=message):
        found(content)


@pytest.mark.parametrize("name", ["chunks", "Kaggle", "CoNLL-U"])
def test_the_work_grows_as_the_file_does(found, name):
    def calls(copies):
        count = 0

        def tick(*_):
            nonlocal count
            count += 1

        content = (SHAPES[name] + "\n") * copies
        sys.setprofile(tick)
        try:
            assert len(found(content)) == 3 * copies
        finally:
            sys.setprofile(None)
        return count

    assert calls(200) < 4.2 * calls(50)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("aa 0 O\nbb 0 O\ncc 1 O\ndd 1 O\nee 1 O\n", ["aa bb cc dd ee"]),
        ("1 aa O\n\n1 bb O\n2 cc O\n", ["aa", "bb cc"]),
        ("2 CD O\n0 CD O\n0 CD O\n6 CD O\n", ["2006"]),
    ],
)
def test_numbers_that_are_neither_ids_nor_a_count(found, content, texts):
    assert [text for text, _ in found(content)] == texts
