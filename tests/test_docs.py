import contextlib
import io
import json
import re
import shlex
import shutil
from collections import defaultdict
from itertools import permutations, takewhile
from pathlib import Path

import pytest
from helpers import CORPUS, FLAT_CORPUS, ROOT, TEXTS, build

from hf_w2fgn import FGNConfig, W2FGNPipeline, W2NERConfig, load_corpus, write_corpus
from hf_w2fgn.cli.main import main
from hf_w2fgn.training import stopping

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOWER = ("tutorial.md", "exporting.md", "speed.md", "fgn.md", "spacy.md", "training.md", "distilling.md", "README.md")
SLOWER += ("start.md", "relations.md", "improve.md", "transformers.md", "attributes.md", "recipes.md", "scoring.md")
GUIDES = ("tutorial.md", "start.md", "improve.md")  # each step needs the one before
CONVERTING = ("exporting.md", "speed.md")  # a CRF becomes ONNX three times as fast as a grid
CLINICAL = [
    row | {"entities": [entity | {"attributes": {"negated": True, "time": "historical"}} for entity in row["entities"]]}
    for row in CORPUS
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(code):
    """The arguments of each of our commands in a shell block, without any launcher."""
    lines = re.findall(r"(?m)^(?:w2fgn|.* -m hf_w2fgn) (.*)", code.replace("\\\n", ""))
    return [shlex.split(line, comments=True) for line in lines]


def examples(page):
    if page.name in ("counting.md", "linking.md", "redacting.md"):  # tests/cli runs them
        return []
    shell = [code for code in blocks(page, "(?:bash|sh)") if commands(code)]
    python = [("python", code) for code in blocks(page, "python")]
    if page.name == "serving.md":  # its client needs a server, so tests/serving runs it
        python = []
    if page.name in GUIDES:
        shell = ["\n".join(shell)]
    if page.name == "transformers.md":
        return [("python", "\n".join(code for _, code in python))]
    return [("shell", code) for code in shell] + python


def add_files(code, encoder, checkpoint):
    """Make what an example reads, each file in the format that its name says."""
    for name in set(re.findall(r"(?<![/\w])\w+\.(?:jsonl|bmes|txt)", code)):
        if name.endswith(".txt"):
            Path(name).write_text("\n".join(TEXTS), encoding="utf-8")
        elif name.endswith(".bmes"):
            write_corpus(FLAT_CORPUS, name, "bmes", allow_loss=True)
        elif name == "doses.jsonl":
            shutil.copy(ROOT / "hf_w2fgn/demo/dev.jsonl", name)
        else:
            write_corpus(CLINICAL if name == "clinical.jsonl" else CORPUS, name)
    for name in {"annotations.json", *re.findall(r"export\.json", code)}:  # from Label Studio
        shutil.copy(ROOT / "docs/tutorial/annotations.json", name)
    for name, folder in {"terms.csv": "start", "pool.txt": "improve"}.items():
        if name in code:
            shutil.copytree(ROOT / "docs" / folder, ".", dirs_exist_ok=True)
    settings = {"model_name_or_path": str(encoder), "train_file": "train.jsonl", "output_dir": "runs/settings"}
    if "settings.json" in code:
        write_corpus(CORPUS, "train.jsonl")
        Path("settings.json").write_text(json.dumps(settings))
    if "--model_name_or_path runs/mine" in code or not re.search(r"w2fgn train|Trainer", code):
        shutil.copytree(checkpoint, "runs/mine")
    if "runs/demo" in code:
        shutil.copytree(checkpoint, "runs/demo")


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.heavy] * (page.name in SLOWER))
        for page in PAGES
        if examples(page)
    ],
)
def test_the_examples_run(page, encoder, checkpoint, tmp_path, monkeypatch, w2fgn):
    """They run as written, but on the tiny encoder, and for one epoch unless they ask for more."""
    for name in ("USUAL_EPOCHS", "MAX_EPOCHS"):
        monkeypatch.setattr(stopping, name, 1)
    monkeypatch.setattr("uvicorn.Server.run", lambda *args, **kwargs: None)  # tests/serving runs real servers
    if page.name in CONVERTING:
        crf = build(encoder, kind="fgn", use_glyphs=False, use_bilstm=False)
        W2FGNPipeline(*crf, device="cpu").save_pretrained(checkpoint := tmp_path / "crf")
    for number, (language, code) in enumerate(examples(page)):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        add_files(code, encoder, checkpoint)
        for name, table in re.findall(r"Save this as `(.+)`:\n\n```csv\n([^`]+)", page.read_text(encoding="utf-8")):
            Path(name).write_text(table, encoding="utf-8")
        code = re.sub(r"(google-bert|sentence-transformers)/[\w-]+", encoder.as_posix(), code)
        if language == "python":
            exec(code, {"__name__": "__main__"})
        for argv in commands(code) if language == "shell" else ():
            if "--fail_if_worse" in argv:
                check_gate(argv, w2fgn)
            elif "--min_recall" in argv:
                check_aim(argv, w2fgn)
            elif not {"--push_to_hub", "config/cadec.json"} & {*argv}:  # tests/hub has the Hub and the authors' files
                status, _, log = w2fgn(*argv, *["--port=0"] * (argv[0] == "serve"))
                assert status == 0, (argv, log)


def value_of(argv, flag):
    return argv[argv.index(flag) + 1]


def with_value(argv, flag, value):
    place = argv.index(flag) + 1
    return [*argv[:place], value, *argv[place + 1 :]]


def points(w2fgn, system, gold):
    """One system's scores out of 100, by names such as f1 and Drug.recall. No comparison has a part in them."""
    status, out, log = w2fgn("evaluate", system, gold, "--json", "--samples=1")
    assert status == 0, log
    scores = json.loads(out)
    rows = {"": scores} | {f"{label}.": row for label, row in scores["by_type"].items()}
    return {prefix + name: 100 * row[name] for prefix, row in rows.items() for name in ("precision", "recall", "f1")}


def check_gate(argv, w2fgn):
    """On a random encoder either model may be the better, so the right verdict comes from their scores.

    The command runs as written, and then with the two swapped and with a system that finds nothing in either place.
    """
    _, model, gold, *flags = argv
    given = takewhile(lambda word: not word.startswith("--"), flags[flags.index("--fail_if_worse") + 1 :])
    limits = {name: float(limit) for name, limit in (pair.split("=") for pair in given)}
    write_corpus([row | {"entities": []} for row in load_corpus(gold)], "nothing.jsonl")
    scores = {system: points(w2fgn, system, gold) for system in (model, value_of(flags, "--compare"), "nothing.jsonl")}
    statuses = set()
    for new, old in permutations(scores, 2):
        try:
            status, *_ = w2fgn("evaluate", new, gold, *with_value(flags, "--compare", old))
        except SystemExit as stop:
            status = stop.code
        is_worse = any(scores[old][name] - scores[new][name] > limit + 1e-9 for name, limit in limits.items())
        assert status == (int(is_worse) if all(map(scores[old].get, limits)) else 2), (new, old, scores)
        statuses.add(status)
    assert statuses == {0, 1, 2}, scores


def check_aim(argv, w2fgn):
    """The tuned model has the recall that was asked for. A random encoder may fall short, and must then be refused."""
    _, _, dev, *_ = argv
    aim, tuned = 100 * float(value_of(argv, "--min_recall")), value_of(argv, "--output_dir")
    status, _, log = w2fgn(*argv)
    if refusal := re.search(r"cannot be met: ([\d.]+)% is reached", log):
        assert status == 2 and 0 < float(refusal[1]) < aim and not Path(tuned).exists(), log
        aim = float(refusal[1]) - 0.1  # the message rounds it
        status, _, log = w2fgn(*with_value(argv, "--min_recall", aim / 100))
    assert status == 0 and points(w2fgn, tuned, dev)["recall"] >= aim, log


def test_every_flag_of_a_command_exists():
    """Some commands cannot run here, as they need the Hub, a chat server or a large corpus."""
    shown = defaultdict(set)
    for page in PAGES:
        for command, *arguments in commands("\n".join(blocks(page, "(?:bash|sh|shell)"))):
            shown[command].update(re.findall(r"--\w+", " ".join(arguments)))
    assert "--llm_model" in shown["label"]
    for command, flags in shown.items():
        assert flags <= set(re.findall(r"--\w+", help_of(command))), command


def help_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help_all" if command in ("train", "distill") else "--help"])
    return text.getvalue()


def test_the_manual_stays_short_enough_to_read():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES[1:]) < 30_000


def test_the_samples_of_formats_read(tmp_path):
    page = ROOT / "docs/formats.md"
    found = []
    for sample in blocks(page, "json") + blocks(page, "text"):
        (tmp_path / "sample").write_text(sample, encoding="utf-8")
        found.append(load_corpus(tmp_path / "sample")[0]["entities"][0]["word"])
    from_json = [
        "Numbness in toes",
        *["fever"] * 4,
        "aspirin",
        "fever",
        "南京大学",
        "头晕",
        "Numbness in toes",
        "fever",
    ]
    assert found == [*from_json, "南京大学", "fever", "Numbness in toes", "chest pain"]


@pytest.mark.parametrize(("name", "fields"), [("w2ner", W2NERConfig.__annotations__), ("fgn", FGNConfig.settings())])
def test_every_setting_is_documented(name, fields):
    page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
    assert [name for name in fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            prose = re.sub(r"(?s)```.*?```", "", target.read_text(encoding="utf-8"))
            headings = re.findall(r"(?m)^#+ (.*)", prose.lower())
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], (path, anchor)
