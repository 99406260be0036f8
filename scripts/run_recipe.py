"""Train a recipe on its corpus, resuming a run that was cut off, and copy its card into model_cards/."""

import argparse
import shutil
import sys
from pathlib import Path

from hf_w2fgn.cli.main import main as w2fgn

# By the first word of a recipe: the corpus's name, its files, and its credit and terms.
CORPORA = {
    "bc5cdr": (
        "BC5CDR",
        "{}.pubtator.gz",
        "Li et al. (2016), BioCreative V, from patverga/bran. Released for public research.",
    ),
    "conll04": (
        "CoNLL04",
        "{}.json.gz",
        "Roth and Yih (2004), from LorrinWWW/two-are-better-than-one. No terms are stated.",
    ),
    "craft": (
        "An extract of CRAFT",
        "{}.json",
        "Bada et al. (2012), from UCDenver-ccp/CRAFT, under CC BY 3.0.",
    ),
    "meddocan": (
        "MEDDOCAN",
        "{}.jsonl.gz",
        "Marimon et al. (2019), from PlanTL-GOB-ES/SPACCC_MEDDOCAN, © SEAD, under CC BY 4.0.",
    ),
    "ncbi": (
        "NCBI Disease",
        "{}.jsonl.gz",
        "Doğan, Leaman and Lu (2014), from spyysalo/ncbi-disease. In the public domain.",
    ),
    "resume": ("Resume", "{}.char.bmes", "Zhang and Yang (2018), from jiesutd/LatticeLSTM. No terms are stated."),
    "weibo": (
        "Weibo NER",
        "weiboNER_2nd_conll.{}",
        "Peng and Dredze (2015) and He and Sun (2016), from hltcoe/golden-horse, under CC BY-SA 3.0.",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("corpus_dir", type=Path, help="the folder with the corpus's three files")
    parser.add_argument("output_dir", type=Path)
    args, flags = parser.parse_known_args()
    if (corpus := args.recipe.split("-")[0]) not in CORPORA:
        parser.error(f"the recipe must be for one of {', '.join(CORPORA)}")
    name, pattern, credit = CORPORA[corpus]
    for flag, split in (("train", "train"), ("validation", "dev"), ("test", "test")):
        flags.append(f"--{flag}_file={args.corpus_dir / pattern.format(split)}")
    if corpus == "meddocan":  # a few of its entities are part of a word
        flags.append("--trust_offsets")
    flags += [f"--output_dir={args.output_dir}", f"--corpus_name={name}", f"--corpus_credit={credit}"]
    if status := w2fgn(["train", args.recipe, *flags, "--resume_from_checkpoint"]):
        sys.exit(status)
    (cards := Path(__file__).parent.parent / "model_cards").mkdir(exist_ok=True)
    shutil.copyfile(args.output_dir / "README.md", cards / f"{args.recipe}.md")


if __name__ == "__main__":
    main()
