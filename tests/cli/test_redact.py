import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT

from hf_w2fgn import load_corpus
from hf_w2fgn.redaction.redactor import Columns

NOTES = 'id,name,note\nOkafor-1,Ann Okafor,"Okafor, 212-555-0187"\nOkafor-2,,=1+1 <b>\nOkafor-3,Bo Li,Li on 3/14/2020\n'
TEXTS = ["[NAME_1], [PHONE_1]", "=1+1 <b>", "[NAME_1] on [DATE_1]"]
COMMAND = ("redact", "notes.csv", "--text_column", "note", "--known", "name")


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.csv").write_text(NOTES)


def written():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.name != "notes.csv" and path.is_file()}


def test_only_the_text_and_the_row_are_written_and_kinds_are_counted(w2fgn, caplog):
    status, output, _ = w2fgn(*COMMAND)
    assert status == 0
    assert list(map(json.loads, output.splitlines())) == [{"row": n, "text": text} for n, text in enumerate(TEXTS, 1)]
    assert re.search(r"NAME +2", caplog.text)
    assert "In 1 rows" in caplog.text
    assert "Okafor" not in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_a_table_has_a_row_for_each_text(w2fgn, suffix):
    name = f"out.{suffix}"
    assert w2fgn(*COMMAND, "--keep", "id", "--output", name)[0] == 0
    options = {"xlsx": {"engine": "calamine"}, "tsv": {"sep": "\t"}}.get(suffix, {})
    table = {"xlsx": pd.read_excel, "parquet": pd.read_parquet}.get(suffix, pd.read_csv)(name, **options)
    assert (list(table), list(table["row"]), table["id"][2]) == (["row", "id", "text"], [1, 2, 3], "Okafor-3")
    assert list(table["text"]) == [TEXTS[0], "'" * suffix.endswith("sv") + TEXTS[1], TEXTS[2]]


def test_lines_from_a_pipe_and_a_folder_whose_names_identify(w2fgn, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a@example.org\n\nok\n")))
    assert w2fgn("redact", "--patterns_only", "--output", "out.txt")[0] == 0
    assert Path("out.txt").read_text() == "[EMAIL_1]\n\nok\n"
    Path("folder").mkdir()
    for name in ("Okafor", "Li"):
        Path(f"folder/{name}.txt").write_text("One.\nTwo.")
    assert w2fgn("redact", "folder", "--patterns_only")[1].splitlines()[1] == '{"row": 2, "text": "One.\\nTwo."}'
    assert "several lines" in w2fgn("redact", "folder", "--patterns_only", "--output", "out.txt")[2]
    assert Path("out.txt").read_text() == "[EMAIL_1]\n\nok\n"


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [
        ("in.csv", b"Ann Okafor,has a rash\nBo,well\n", "--text_column or --format may fix"),
        ("in.csv", b"text,Okafor,Okafor\na,b,c\n", "cannot be read"),
        ("in.jsonl", b'{"text": "ok"}\n{"Okafor": "x"}\n', "at line 2"),
        ("in.jsonl", b'{"text": "ok"}\n"Okafor"\n', "at line 2"),
        ("in.txt", b"ok\nOkafor \xff\n", "--encoding"),
        ("in/Okafor.txt", b"\xff\xff", "--encoding"),
    ],
)
def test_no_error_quotes_the_input(w2fgn, caplog, name, content, hint):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    command = ("redact", name.split("/")[0], "--patterns_only", "--output", "out.jsonl")
    status, output, log = w2fgn(*command)
    assert (status, output, hint in log, "Okafor" in log + caplog.text) == (2, "", True, False)
    assert not list(Path().glob("out*"))
    assert "cannot be read" not in w2fgn(*command, "--show_originals")[2]


def test_no_warning_quotes_the_input(w2fgn, caplog):
    Path("staff.csv").write_text("term,Okafor\nBo,1\n")
    assert w2fgn(*COMMAND, "--terms", "staff.csv")[0] == 0
    assert ("Okafor" in caplog.text, "There were warnings" in caplog.text) == (False, True)
    assert w2fgn(*COMMAND, "--terms", "staff.csv", "--show_originals")[0] == 0
    assert "Okafor" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keep", "note"], "is what gets redacted"),
        (["--keep", "ward"], 'no column "ward"'),
        (["--keep", "entities", "--output", "out.csv"], "needs a .jsonl"),
        (["--output", "out.html"], "must end in"),
        (["--output", "notes.csv"], "is the input"),
        (["--output", "out.jsonl", "--found", "out.jsonl"], "a file each"),
    ],
)
def test_it_refuses(w2fgn, flags, message):
    status, output, log = w2fgn(*COMMAND, *flags)
    assert (status, output, message in log, written()) == (2, "", True, {})


def test_a_text_too_long_for_excel_is_not_cut(w2fgn):
    Path("in.txt").write_text("word " * 7000)
    assert "too many for Excel" in w2fgn("redact", "in.txt", "--patterns_only", "--output", "out.xlsx")[2]


def test_a_stopped_run_has_no_original_on_disk_and_resumes(w2fgn, monkeypatch, caplog):
    command, record, on_disk = (*COMMAND, "--output", "out.jsonl", "--html", "review.html"), Columns.record, {}

    def stop_at_the_third(self, redacted):
        if redacted.row == 3:
            on_disk.update(written())
            raise KeyboardInterrupt
        return record(self, redacted)

    with monkeypatch.context() as patch:
        patch.setattr(Columns, "record", stop_at_the_third)
        assert w2fgn(*command)[0] == 130
    assert on_disk["out.jsonl.partial"].count(b"\n") == 2
    assert not any(b"Okafor" in content for content in on_disk.values())
    assert "another --exclude_types" in w2fgn(*command, "--exclude_types", "DATE")[2]
    assert w2fgn(*command)[0] == 0
    assert "Resuming after 2 rows" in caplog.text
    assert [json.loads(line)["text"] for line in Path("out.jsonl").read_text().splitlines()] == TEXTS
    page = Path("review.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("holds the original texts", "Okafor", "PHONE", "DATE", "&lt;"))
    assert Path("review.html").stat().st_mode & 0o077 == 0


def test_a_redacted_corpus_can_be_read_as_gold(w2fgn):
    Path("in.bio").write_text("Okafor B-PER\nhas O\nrash B-S\n\nOn O\n3/14/2020 O\nfever B-S\n")
    Path("staff.txt").write_text("Okafor\n")
    assert w2fgn("redact", "in.bio", "--terms", "staff.txt", "--keep", "entities", "--output", "out.jsonl")[0] == 0
    words = [[entity["word"] for entity in row["entities"]] for row in load_corpus("out.jsonl")]
    assert words == [["[NAME_1]", "rash"], ["fever"]]


def test_the_guide_runs(w2fgn):
    """As written, but with no model, and with what was found standing in for the corrected file."""
    shutil.copytree(ROOT / "docs/redacting", ".", dirs_exist_ok=True)
    page = (ROOT / "docs/redacting.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", page, re.DOTALL):
        code = re.sub(r'--model \S+|"dslim/bert-base-NER", ', "", code.replace("\\\n", ""))
        if language == "python":
            exec(code, {})
        for line in re.findall(r"(?m)^w2fgn (.*)", code):
            status, output, log = w2fgn(*shlex.split(line.replace("corrected.json", "found.jsonl"), comments=True))
            assert status == 0, log
    assert "100.00% of gold entities are wholly covered" in output
    assert f"| 1 | {pd.read_csv('redacted.csv')['text'][0]} |" in page
