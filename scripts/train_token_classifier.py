"""Fine-tune transformers' own token classifier on a corpus, and score it as the recipes are scored.

It learns BIO tags on each word's first subword token. Like a CRF, it is taught only the entities that tags can hold.
Flags that are not listed here go to transformers' TrainingArguments.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from torch.utils.data import SequentialSampler
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

from hf_w2fgn import evaluate_entities, score_entities, write_corpus
from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import IGNORE, locate_entity, make_entity
from hf_w2fgn.core.scheme_tags import TagScheme
from hf_w2fgn.corpus.formats.tags import read_tags
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.tokens import document_words


@dataclass
class Files:
    model_name_or_path: str
    train_file: str
    validation_file: str
    test_file: str | None = None


class TaggedCorpus:
    """The rows that Trainer reads, and the way back from its predictions to entities."""

    def __init__(self, records: Sequence[Document], tokenizer: Any, tags: list[str]) -> None:
        self.records, self.tags, self.words = records, tags, list(document_words(records))
        self.rows: list[dict[str, Any]] = []
        self.firsts: list[dict[int, int]] = []  # each word's first subword token
        for record, spans in zip(records, self.words, strict=True):
            text, wanted = record.text, ["O"] * len(spans)
            entities = [locate_entity(entity, spans)[0] for entity in record.entities]
            for entity in TagScheme([]).partition(entities)[0]:
                for word in entity.words:
                    wanted[word] = f"{'B' if word == entity.words[0] else 'I'}-{entity.label}"
            # Byte-level BPE reads a word's space as part of it. ModernBERT's tokenizer ignores add_prefix_space.
            spaced = [" " * text[start - 1 : start].isspace() + text[start:end] for start, end in spans]
            row = tokenizer(spaced, is_split_into_words=True)
            if len(row["input_ids"]) > tokenizer.model_max_length:
                sys.exit(f"This text is too long for the encoder: {text:.80}")
            firsts = {word: place for place, word in reversed(list(enumerate(row.word_ids()))) if word is not None}
            labels = [IGNORE] * len(row["input_ids"])
            for word, place in firsts.items():
                labels[place] = tags.index(wanted[word])
            self.rows.append({**row, "labels": labels})
            self.firsts.append(firsts)

    def entities(self, logits: Any) -> list[Document]:
        found = []
        rows = zip(self.records, self.words, self.firsts, logits.argmax(-1), strict=True)
        for record, spans, firsts, classes in rows:
            tags = [self.tags[classes[firsts[word]]] if word in firsts else "O" for word in range(len(spans))]
            marked = read_tags([[] if tag == "O" else [(tag[0], tag[2:])] for tag in tags])
            entities = [make_entity(record.text, entity.label, spans[slice(*entity.spans[0])]) for entity in marked]
            found.append(Document(record.text).with_entities(entities))
        return found


class OrderedTrainer(Trainer):
    """Predicts in the corpus's order. With `group_by_length`, Trainer shuffles the rows that it evaluates too."""

    def _get_eval_sampler(self, eval_dataset: Any) -> SequentialSampler:
        return SequentialSampler(eval_dataset)


def main() -> None:
    parser = HfArgumentParser([Files, TrainingArguments], description=__doc__)  # type: ignore[list-item]
    parser.set_defaults(eval_strategy="epoch", save_strategy="epoch", save_total_limit=2)
    parser.set_defaults(load_best_model_at_end=True, metric_for_best_model="f1")
    files, args = parser.parse_args_into_dataclasses()
    paths = {"train": files.train_file, "dev": files.validation_file, "test": files.test_file}
    records = {split: read_corpus(path) for split, path in paths.items() if path}
    types = sorted({entity.label for documents in records.values() for row in documents for entity in row.entities})
    tags = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]
    tokenizer = AutoTokenizer.from_pretrained(files.model_name_or_path)
    corpora = {split: TaggedCorpus(documents, tokenizer, tags) for split, documents in records.items()}
    train, dev = corpora.pop("train"), corpora["dev"]
    set_seed(args.seed)
    trainer = OrderedTrainer(
        AutoModelForTokenClassification.from_pretrained(files.model_name_or_path, id2label=dict(enumerate(tags))),
        args,
        DataCollatorForTokenClassification(tokenizer),
        train.rows,
        dev.rows,
        tokenizer,
        compute_metrics=lambda output: {"f1": score_entities(dev.entities(output.predictions), dev.records)["f1"]},
    )
    with redirect_stdout(sys.stderr):
        results = {"train": trainer.train(get_last_checkpoint(args.output_dir)).metrics}
    trainer.compute_metrics = None
    for split, corpus in corpora.items():
        found = corpus.entities(trainer.predict(corpus.rows).predictions)  # type: ignore[arg-type]
        write_corpus([document.to_dict() for document in found], f"{args.output_dir}/{split}.jsonl")
        results[split] = evaluate_entities(found, corpus.records)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
