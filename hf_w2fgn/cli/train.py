"""Fine-tune a model, keep the checkpoint with the best dev F1, and print its scores as JSON. SETTINGS.json is an object
with flag names as keys, or a config of the W2NER authors' code. A RECIPE is such a file that comes with the package,
and names the encoder too. Flags override either.
"""

import argparse
import json

from ..training.flags import short_help
from ..training.recipes import recipe_names

USAGE = "w2fgn train [RECIPE | SETTINGS.json] --model_name_or_path ENCODER --train_file F --output_dir DIR [FLAGS]"
SHOWN = {
    "model": "model_name_or_path architecture use_glyphs attributes relations",
    "data": "train_file validation_file test_file dataset_name",
    "output": "output_dir resume_from_checkpoint overwrite_output_dir push_to_hub hub_model_id hub_private_repo",
    "training": "num_train_epochs per_device_train_batch_size learning_rate head_learning_rate freeze_encoder "
    "first_stage_epochs joint_training lora_rank early_stopping_patience tune_decoding seed",
    "reading": "types encoding skip_invalid keep_empty skip_empty",
    "words and windows": "word_rule window_size window_overlap",
}


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    if not argv or {"-h", "--help"} & set(argv):
        print(short_help(USAGE, f"{parser.description}\n\nRecipes: {', '.join(recipe_names())}", SHOWN), end="")
        return

    from ..training.run import leave_process_group, run_training
    from ..training.settings import SettingsParser

    settings_parser = SettingsParser(parser.prog)
    if "--help_all" in argv:
        settings_parser.print_help()
        return
    settings = settings_parser.parse_settings(argv)
    metrics = run_training(*settings)
    if settings[-1].process_index == 0:
        print(json.dumps(metrics, indent=2))
    leave_process_group()
