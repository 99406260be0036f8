"""One whole distillation, from a teacher and files to a saved student and their comparison."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from transformers import set_seed

from ...core.documents import Document, types_in
from ...core.errors import InputError, check_text
from ...core.pipeline_w2fgn import W2FGNPipeline
from ...core.processing_w2fgn import W2FGNProcessor
from ...corpus.reading import Reading
from ...corpus.texts import read_texts
from ...hub.card import hub_id
from ...runtime.models import load_model
from ..arguments import W2FGNTrainingArguments
from ..checkpoints import find_start, holding, no_bars
from ..corpora.loading import Corpus, load_splits
from ..data.windows import training_windows
from ..flags import DistillArguments, GlyphArguments, WindowArguments
from ..record import PastRun
from ..run import train_and_save, trained_types
from ..settings import given_fields, warn_of_idle_flags
from ..summary import summary_lines
from ..trainer import W2FGNTrainer
from .comparison import measure
from .copies import COPIES, label, varied_copies
from .settings import from_keywords
from .student import student_model, student_processor
from .teacher import Teacher
from .tiny import tiny_model

logger = logging.getLogger(__name__)


def distill(teacher: str | os.PathLike[str], *, output_dir: str | os.PathLike[str], **settings: Any) -> dict[str, Any]:
    """Train a small student from a trained model, and save it. The `settings` are the flags of `w2fgn distill`.

    Returns the metrics of the training. Under `teacher` and `student` are each model's `eval_f1`, `test_f1`,
    `characters_per_second`, `parameters` and `bytes`.
    """
    return run_distillation(os.fspath(teacher), *from_keywords(settings | {"output_dir": output_dir}))


def run_distillation(
    name: str,
    options: DistillArguments,
    data_args: Namespace,
    processor_args: WindowArguments,
    config_args: GlyphArguments,
    args: W2FGNTrainingArguments,
) -> dict[str, Any]:
    if Path(name).resolve().is_relative_to(Path(str(args.output_dir)).resolve()) and Path(name).exists():
        raise InputError(f"The student would replace its teacher in {args.output_dir}. Choose another output_dir.")
    with holding(args) as folder:
        find_start(folder, args.resume_from_checkpoint, overwrite=args.overwrite_output_dir)
        known = trained_types(name)
        past = PastRun(name)  # with its seed, the same documents are held back again
        seed = next(choice for choice in (args.data_seed, past.data_seed, args.seed) if choice is not None)
        train, dev, test = load_splits(data_args, seed, known)
        is_given = data_args.validation_file is not None or data_args.dataset_name is not None
        unseen = dev if not dev or is_given or past.had_as_dev(dev) else None
        if dev and not unseen:
            logger.warning(
                "The teacher may have trained on the documents that are held back, so no dev F1 is compared. "
                "For one, give the teacher's own dev data as --validation_file."
            )
        texts = _unlabeled_texts(options, data_args.encoding, [*(dev or ()), *(test or ())])
        with no_bars():
            teacher = load_model(name, "float32")
            theirs = W2FGNProcessor.from_pretrained(name, trust_remote_code=False)
            if new := types_in(train) - {*theirs.entity_types}:
                raise InputError(
                    f"The training data has types that the teacher lacks: {', '.join(sorted(new))}. "
                    "Leave them out with --types, or train the teacher on them first."
                )
            set_seed(args.seed)
            processor = student_processor(name, theirs, options.student, train, given_fields(processor_args))
            settings, labelled = given_fields(config_args), list[Document]()
            if options.tiny:
                model = tiny_model(teacher, options.student, train, settings)
                if options.teacher_weight:
                    count, vectors = COPIES if options.copies is None else options.copies, model.get_input_embeddings()
                    vary = partial(
                        varied_copies, count=count, processor=processor, embeddings=next(vectors.parameters()).detach()
                    )
                    labelled = _teachers_labels(teacher, theirs, train, texts, vary, args)
            else:
                model = student_model(teacher, options.student, options.layers, settings)
        warn_of_idle_flags(model.config, args, settings | given_fields(processor_args))
        processor.adapt_to(model.config)
        trainer = W2FGNTrainer(
            model,
            args,
            train_dataset=training_windows([*train, *labelled], processor, unlabeled=() if options.tiny else texts),
            eval_dataset=dev,
            processing_class=processor,
            teacher=Teacher(teacher, theirs, options) if options.teacher_weight and not options.tiny else None,
        )
        trainer.card.command = options.command
        trainer.card.facts = _facts(name, options, model.config.encoder_config.num_hidden_layers, len(texts))
        trainer.card.facts["Of the training documents, model-labelled"] = str(len(labelled)) if labelled else None
        metrics: dict[str, Any] = train_and_save(trainer, test)
        if args.process_index == 0:
            dev_file = data_args.validation_file if isinstance(data_args.validation_file, str) else None
            print(*summary_lines(trainer, dev_file), "", sep="\n", file=sys.stderr)
            with no_bars():
                for role, path in (("teacher", name), ("student", str(folder))):
                    metrics[role] = measure(path, train, unseen, test, args.device)
            trainer.save_metrics("all", metrics, combined=False)
    return metrics


def _teachers_labels(
    teacher: Any, processor: W2FGNProcessor, train: Corpus, texts: list[str], vary: Callable[..., list[str]], args: Any
) -> list[Document]:
    """Of the unlabelled texts, and of varied copies of all."""
    tagger = W2FGNPipeline(teacher.bfloat16() if args.bf16 else teacher, processor, device=args.device)
    labelled = label(tagger, texts, args)
    labelled += label(tagger, vary([*train, *labelled], seed=args.seed), args)
    teacher.cpu()
    return labelled


def _unlabeled_texts(options: DistillArguments, encoding: str | None, scored: Corpus) -> list[str]:
    source: str | Iterable[str] | None = options.unlabeled_file
    if source is None:
        return []
    if not options.teacher_weight:
        logger.warning("With a teacher_weight of 0, the unlabelled texts are not used.")
        return []
    if isinstance(source, str):
        source = (document.text for document in read_texts(source, Reading(encoding=encoding)))
    texts, held_out = [text for text in map(check_text, source) if text.strip()], {doc.text for doc in scored}
    if not texts:
        raise InputError("unlabeled_file holds no text.")
    kept = [text for text in texts if text not in held_out]
    if len(kept) < len(texts):
        logger.warning("%d unlabelled texts are also dev or test texts, so they are left out.", len(texts) - len(kept))
    return kept


def _facts(name: str, options: DistillArguments, layers: int, unlabeled: int) -> dict[str, str | None]:
    teacher = hub_id(name) or "a trained model in a local folder"
    source = f"the encoder of {teacher}" if options.student is None else "the pretrained encoder"
    kept = f"the first {layers} of {source}" if options.layers or options.student is None else None
    return {
        "Distilled from": teacher if options.teacher_weight else None,
        "Encoder layers": f"{layers} new convolutions, over the embeddings of {source}" if options.tiny else kept,
        "Unlabelled texts": str(unlabeled) if unlabeled else None,
    }
