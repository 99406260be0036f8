import json
import random
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT

from hf_w2fgn import count_entities, load_corpus, to_dataframe

NOTES = {
    ("1", "aspirin"): "Rash, and more rash. No fever.",
    ("2", "aspirin"): "Rash and Gout. Mother had fever.",
    ("3", "=statin"): "Possible rash. Return if fever. gout",
    ("4", "=statin"): "Well.",
    ("5", "=statin"): "No history of rash in the family. Hot spots.",
}
COLUMNS = ["code", "name", "type", "documents", "mentions", "negated", "uncertain", "hypothetical", "family"]
COUNTS = [
    ["007", "Rash", "Sign", 3, 4, 1, 1, 0, 1],
    ["", "Gout", "Sign", 2, 2, 0, 0, 0, 0],
    ["R50", "Fever", "Sign", 1, 1, 1, 0, 1, 1],
]
LABEL = ["label", "notes.csv", "--terms=terms.csv"]


def save_notes(notes):
    pd.DataFrame([(*key, text) for key, text in notes.items()], columns=["id", "drug", "text"]).to_csv(
        "notes.csv", index=False
    )


def rows(frame):
    return frame.fillna("").to_numpy().tolist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.csv").write_text(
        "term,type,code,name\nrash,Sign,007,Rash\nfever,Sign,R50,Fever\ngout,Sign,,\n"
        "hot spots,Sign,R50|007,Fever|Rash\n"
    )
    save_notes(NOTES)


@pytest.mark.parametrize(
    "output",
    [
        *("found.jsonl", "found.jsonl --cues", "found --to brat", "found.json --to w2ner", "found.csv --with_text"),
        *(
            "found.csv --cues",
            "found.tsv --cues",
            "found.xlsx --cues",
            "found.parquet --cues",
            "found.csv --cues --with_text",
        ),
    ],
)
def test_every_output_gives_the_same_counts(w2fgn, output):
    assert w2fgn(*LABEL, "--output", *output.split())[0] == 0
    counts = count_entities(output.split()[0])
    assert (list(counts), rows(counts)) == (COLUMNS, COUNTS)


def test_corpora_and_frames_in_python(w2fgn):
    w2fgn(*LABEL, "--output=found.jsonl", "--cues")
    corpus = load_corpus("found.jsonl")
    shuffled = to_dataframe(corpus).sample(frac=1, random_state=1)
    assert rows(count_entities(corpus)) == rows(count_entities(iter(corpus))) == COUNTS
    assert [row[3:] for row in rows(count_entities(shuffled))] == [row[3:] for row in COUNTS]
    assert count_entities([]).empty


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet", "jsonl"])
def test_counts_by_a_column(w2fgn, suffix):
    w2fgn(*LABEL, "--output=found.jsonl")
    assert w2fgn("count", "found.jsonl", "--by", "drug", f"--output=counts.{suffix}")[0] == 0
    table = {
        "xlsx": lambda path: pd.read_excel(path, engine="calamine", dtype={"code": str}),
        "csv": lambda path: pd.read_csv(path, dtype={"code": str}),
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    }[suffix](f"counts.{suffix}")
    assert list(table) == ["drug", *COLUMNS] and rows(table)[0] == ["aspirin", "007", "Rash", "Sign", 2, 3, 0, 0, 0, 0]
    assert set(table["drug"]) == {"aspirin", "'=statin" if suffix == "csv" else "=statin"}
    assert table["mentions"].sum() == 7 and table["documents"].is_monotonic_decreasing


def test_a_table_that_cannot_tell_is_refused_and_earlier_output_stays(w2fgn):
    w2fgn(*LABEL, "--output=found.csv")
    w2fgn(*LABEL, "--output=found.jsonl")
    Path("counts.csv").write_text("earlier")
    for flags, message in (
        ("found.csv", "make the table again with --cues"),
        ("found.jsonl --by Ward", "'Ward', which the input lacks"),
        ("found.jsonl found.csv --no_cues", "Write JSON Lines"),
        ("notes.csv", "Run w2fgn label"),
        ("counts.csv", "is the input"),
    ):
        status, _, log = w2fgn("count", *flags.split(), "--output=counts.csv")
        assert status == 2 and message in log
    assert Path("counts.csv").read_text() == "earlier"
    assert w2fgn("count", "found.csv", "--no_cues")[1].splitlines()[:2] == [",".join(COLUMNS[:5]), "007,Rash,Sign,4,6"]


def test_counts_agree_with_a_literal_count():
    chance, documents, mentions, held = random.Random(0), [], Counter(), set()
    for number in range(200):
        ward, entities = chance.choice("AB"), []
        for at in range(0, 2 * chance.randrange(5), 2):
            codes, is_negated = chance.sample("abcde", chance.randint(1, 2)), chance.random() < 0.3
            entities.append({"entity_group": "X", "start": at, "end": at + 1, "code": "|".join(codes)})
            entities[-1]["attributes"] = {"negated": is_negated}
            mentions.update((ward, code, is_negated) for code in codes)
            held.update((ward, code, number) for code in codes if not is_negated)
        documents.append({"id": number, "text": "x " * 5, "ward": ward, "entities": entities})
    counts = count_entities(documents, "ward", cues=False)
    for row in counts.itertuples():
        assert row.documents == sum(key[:2] == (row.ward, row.code) for key in held)
        assert (row.mentions, row.negated) == (mentions[row.ward, row.code, False], mentions[row.ward, row.code, True])
    assert len(counts) == 10


def test_each_night_does_only_what_is_new_and_the_latest_version_counts(w2fgn):
    def night(number):
        earlier = ["--exclude", *(f"nights/{old}.jsonl" for old in range(1, number))] * (number > 1)
        assert w2fgn(*LABEL, f"--output=nights/{number}.jsonl", *earlier)[0] == 0
        return [json.loads(line)["id"] for line in Path(f"nights/{number}.jsonl").read_text().splitlines()]

    night(1)
    save_notes(NOTES | {("1", "aspirin"): "Well.", ("6", "aspirin"): NOTES["2", "aspirin"]})
    assert (night(2), night(3)) == (["1", "6"], [])
    w2fgn(*LABEL, "--output=whole.jsonl")
    assert rows(count_entities("nights")) == rows(count_entities("whole.jsonl")) != COUNTS
    save_notes(NOTES)
    assert night(4) == ["1"]
    assert rows(count_entities([f"nights/{number}.jsonl" for number in (1, 3, 4)])) == COUNTS


def test_notes_need_ids_of_their_own(w2fgn):
    Path("lines.txt").write_text("Rash.\n")
    Path("twice.csv").write_text("id,text\n1,Rash.\n1,Fever.\n")
    for name in ("notes.csv", "lines.txt", "twice.csv"):
        w2fgn("label", name, "--terms=terms.csv", f"--output={Path(name).stem}.jsonl")
    for command, message in (
        ("label lines.txt --terms terms.csv --exclude notes.jsonl", "line 1 has no id"),
        ("label notes.csv --terms terms.csv --exclude lines.jsonl", "the note has no id"),
        ("label twice.csv --terms terms.csv --exclude notes.jsonl", "has the id '1' too"),
        ("label notes.csv --terms terms.csv --exclude twice.csv", "not JSON Lines"),
        ("label notes.csv --terms terms.csv --exclude notes.jsonl --output notes.jsonl", "is the input"),
        ("count notes.jsonl lines.jsonl", "has no id"),
        ("count notes.jsonl twice.jsonl", "has the id '1' again"),
    ):
        status, _, log = w2fgn(*command.split())
        assert status == 2 and message in log, command


def test_the_guide_runs(w2fgn):
    shutil.copytree(ROOT / "docs/counting", ".", dirs_exist_ok=True)
    page = (ROOT / "docs/counting.md").read_text(encoding="utf-8")
    for line in re.findall(r"(?m)^w2fgn (.*)", "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL))):
        status, _, log = w2fgn(*shlex.split(line))
        assert status == 0, log
    for row in rows(pd.read_excel("counts.xlsx", engine="calamine"))[:3]:
        assert f"| {' | '.join(map(str, row))} |" in page
