"""`w2fgn train`"""

import json
import textwrap
from collections.abc import Sequence

from ..training.recipes import recipe_names

# Written out, because listing the real flags needs torch and fills several screens.
HELP = """\
usage: w2fgn train [RECIPE | SETTINGS.json] --model_name_or_path ENCODER --train_file F --output_dir DIR [FLAGS]

Fine-tune a model, keep the checkpoint with the best dev F1, and print its scores as JSON.
SETTINGS.json is an object with flag names as keys, or a config of the W2NER authors' code. A RECIPE is such a file
that comes with the package, and names the encoder too. Flags override either.

{recipes}

  --model_name_or_path NAME        a pretrained encoder, or a trained model to continue from
  --architecture w2ner|fgn         the model to put on an encoder; fgn finds flat entities only
  --use_glyphs                     give W2NER the glyphs of Chinese characters, as FGN has
  --attributes NAME ...            also learn these attributes of the entities, such as negated
  --train_file F                   a corpus in any format that `w2fgn inspect` reads: a file, a folder or a pattern
  --validation_file F              picks the best checkpoint; by default a tenth of the training data
  --test_file F                    a file to score once, after training
  --dataset_name D                 a `datasets` data set, instead of the three files
  --output_dir DIR                 where the model goes
  --resume_from_checkpoint [DIR]   continue from the newest complete checkpoint, or from DIR
  --overwrite_output_dir           replace the model that the output folder holds
  --push_to_hub --hub_model_id ID  push the model and its card; it is public unless you add --hub_private_repo

  --num_train_epochs N             passes over the training data; by default 10, and up to 100 for a small corpus
  --per_device_train_batch_size N  windows in a batch
  --learning_rate X                the encoder's learning rate
  --head_learning_rate X           the learning rate of everything else
  --freeze_encoder                 train only the head
  --first_stage_epochs N           the epochs of FGN's first stage, if not the same as the second's
  --joint_training                 train FGN in one stage
  --lora_rank N                    train LoRA adapters instead of the encoder's weights, and save them merged
  --early_stopping_patience N      stop after N evaluations with no better dev F1
  --no_tune_decoding               do not learn overlaps and gaps from the data, or a calibration and threshold from dev
  --seed N                         the same seed repeats a run

  --types TYPE ...                 keep only these entity types
  --encoding NAME                  such as gb18030, if the files are not UTF-8
  --skip_invalid                   leave out documents that have errors, and count them
  --keep_unannotated               train on documents that nobody annotated, as having no entities

  --word_rule RULE                 characters, mixed or spaces; by default from the data
  --window_size N                  words in a window; by default from the data
  --window_overlap N               words that windows share; by default the longest training entity

  --help_all                       list every flag, with its default: these, the model's settings,
                                   and those of transformers' TrainingArguments
"""


def main(argv: Sequence[str]) -> None:
    if not argv or {"-h", "--help"} & set(argv):
        print(
            HELP.format(recipes=textwrap.fill(f"Recipes: {', '.join(recipe_names())}", 116, break_on_hyphens=False)),
            end="",
        )
        return

    from ..training.run import run_training
    from ..training.settings import SettingsParser

    parser = SettingsParser("w2fgn train")
    if "--help_all" in argv:
        parser.print_help()
        return
    settings = parser.parse_settings(argv)
    metrics = run_training(*settings)
    if settings[-1].process_index == 0:
        print(json.dumps(metrics, indent=2))
