"""The demo's settings and sentences."""

from pathlib import Path

ENCODER = "google-bert/bert-base-multilingual-cased"

# None of these is in the corpus.
SENTENCES = [
    "She has numbness in the wrists and elbows after taking ciprofloxacin.",
    "He reports jaw and ear pain, and a fever.",
    "She takes metoprolol 50 mg and 75 mg of clopidogrel.",
    "患者左肩和右膝疼痛，服用塞来昔布后好转。",
    "她的脚趾麻木、肿胀，伴有头晕。",
    "每天口服美洛昔康15毫克和叶酸5mg。",
]

_FOLDER = Path(__file__).parent
FLAGS = [
    f"--train_file={_FOLDER / 'train.jsonl'}",
    f"--validation_file={_FOLDER / 'dev.jsonl'}",
    "--relations",
    "--word_rule=doses",
    "--head_learning_rate=3e-3",
    "--lstm_hidden_size=256",
    "--save_strategy=no",
    "--logging_strategy=epoch",
]
MODEL_FLAGS = {
    "w2ner": [
        "--architecture=w2ner",
        "--num_train_epochs=25",
        "--freeze_encoder",
        "--conv_hidden_size=64",
        "--biaffine_size=128",
        "--grid_mlp_size=128",
    ],
    "fgn": ["--architecture=fgn", "--first_stage_epochs=2", "--learning_rate=5e-5", "--num_train_epochs=4"],
}
