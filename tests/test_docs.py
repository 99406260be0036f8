import re
import shlex
import shutil

import pytest
from helpers import ROOT

from hf_w2fgn import W2NERConfig, load_corpus

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", ["README.md", "docs/training.md", "docs/predicting.md", "docs/api.md"])
def test_the_examples_run(name, encoder, checkpoint, corpus_file, tmp_path, monkeypatch, w2fgn):
    """They run as written, but on the tiny encoder. Each gets a folder with the files that it names."""
    examples = [("python", code) for code in blocks(ROOT / name, "python")]
    examples += [("bash", code) for code in blocks(ROOT / name, "bash") if "w2fgn " in code]
    assert examples
    for number, (language, code) in enumerate(examples):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        for file in re.findall(r"\w+\.(?:jsonl|bmes|txt)", code):
            shutil.copy(corpus_file, file)
        if not re.search(r"\btrain\b", code):
            shutil.copytree(checkpoint, "runs/mine")
        code = re.sub(r"google-bert/[\w-]+", encoder.as_posix(), code)
        if language == "python":
            exec(code, {})
        else:
            for line in re.findall(r"w2fgn (.*)", code.replace("\\\n", "")):
                assert w2fgn(*shlex.split(line, comments=True))[0] == 0


def test_the_samples_of_formats_read(tmp_path):
    page = ROOT / "docs/formats.md"
    found = []
    for sample in blocks(page, "json") + blocks(page, "text"):
        (tmp_path / "sample").write_text(sample, encoding="utf-8")
        found.append(load_corpus(tmp_path / "sample")[0]["entities"][0]["word"])
    assert found == ["Numbness in toes", "Numbness in toes", "南京大学"]


def test_every_setting_is_documented():
    page = (ROOT / "docs/w2ner.md").read_text(encoding="utf-8")
    assert [name for name in W2NERConfig.__annotations__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = (page.parent / path if path else page).read_text(encoding="utf-8")
        headings = [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in re.findall(r"#+ (.*)", target)]
        assert not anchor or anchor in headings, (path, anchor)
