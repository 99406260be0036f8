import re
import shlex
import shutil

import pytest
from helpers import ROOT

from hf_w2fgn import FGNConfig, W2NERConfig, load_corpus

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def examples(page):
    if page.name in ("serving.md", "label-studio.md"):  # they need a server, so tests/serving runs them
        return []
    commands = [code for code in blocks(page, "bash") if re.search("^w2fgn ", code, re.MULTILINE)]
    return [("python", code) for code in blocks(page, "python")] + [("bash", code) for code in commands]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, encoder, checkpoint, corpus_file, tmp_path, monkeypatch, w2fgn):
    """They run as written, but on the tiny encoder. Each gets a folder with the files that it names."""
    for number, (language, code) in enumerate(examples(page)):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        for file in re.findall(r"\w+\.(?:jsonl|bmes|txt)", code):
            shutil.copy(corpus_file, file)
        if not re.search(r"w2fgn train|Trainer", code):
            shutil.copytree(checkpoint, "runs/mine")
        code = re.sub(r"google-bert/[\w-]+", encoder.as_posix(), code)
        if language == "python":
            exec(code, {"__name__": "__main__"})
        else:
            for line in re.findall(r"(?m)^w2fgn (.*)", code.replace("\\\n", "")):
                assert w2fgn(*shlex.split(line, comments=True))[0] == 0


def test_the_samples_of_formats_read(tmp_path):
    page = ROOT / "docs/formats.md"
    found = []
    for sample in blocks(page, "json") + blocks(page, "text"):
        (tmp_path / "sample").write_text(sample, encoding="utf-8")
        found.append(load_corpus(tmp_path / "sample")[0]["entities"][0]["word"])
    from_json = [*["fever"] * 4, "南京大学", "头晕", "Numbness in toes", "fever", "Numbness in toes", "fever"]
    assert found == [*from_json, "南京大学", "Bank of Norway", "Oslo", "fever", "Numbness in toes", "fever"]


@pytest.mark.parametrize(("name", "fields"), [("w2ner", W2NERConfig.__annotations__), ("fgn", FGNConfig.settings())])
def test_every_setting_is_documented(name, fields):
    page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    assert [name for name in fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], (path, anchor)
