"""Redraw the pictures of the docs. Needs `chromium` on the path, and a system font for Chinese."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image, ImageChops

from hf_w2fgn import show_entities
from hf_w2fgn.core.documents import read_document
from hf_w2fgn.core.text_glyphs import GLYPH_SIZE, GlyphRenderer

FOLDER = Path(__file__).parent.parent / "docs/images"
MARGIN = 24
OBJECT_KEYS = ("entity_group", "word", "spans")

ENGLISH = "She has numbness in the fingers and toes after taking metformin."
CHINESE = "患者左肩和右膝疼痛，服用布洛芬后好转。"


def record(text: str, *entities: str) -> dict[str, Any]:
    """Each entity is its type and its fragments, separated by |."""
    parts = [entity.split("|") for entity in entities]
    return {
        "text": text,
        "entities": [
            {"entity_group": label, "spans": [[text.index(part), text.index(part) + len(part)] for part in fragments]}
            for label, *fragments in parts
        ],
    }


def prescription() -> dict[str, Any]:
    parts = "Drug|aspirin", "Dose|81 mg", "Frequency|daily", "Drug|metformin", "Dose|500 mg", "Symptom|nausea"
    row = read_document(
        record("Takes aspirin 81 mg daily and metformin 500 mg, which causes nausea.", *parts)
    ).to_dict()
    aspirin, low, daily, metformin, high, nausea = row["entities"]

    def relations(**objects: dict[str, Any]) -> list[dict[str, Any]]:
        return [{"type": name} | {key: entity[key] for key in OBJECT_KEYS} for name, entity in objects.items()]

    aspirin |= {
        "code": "B01AC06",
        "code_name": "acetylsalicylic acid",
        "relations": relations(dose=low, frequency=daily),
    }
    metformin |= {"code": "A10BA02", "code_name": "metformin", "relations": relations(dose=high, causes=nausea)}
    nausea |= {"code": "R11", "code_name": "Nausea and vomiting"}
    return row


def photograph(html: str, name: str, width: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page, shot = Path(scratch, "page.html"), Path(scratch, "shot.png")
        page.write_text(html, encoding="utf-8")
        flags = ["--headless", "--no-sandbox", "--force-device-scale-factor=1.5", f"--window-size={width},1500"]
        subprocess.run(["chromium", *flags, f"--screenshot={shot}", page.as_uri()], check=True, capture_output=True)
        image = Image.open(shot).convert("RGB")
    drawn = ImageChops.invert(image).getbbox()
    if drawn is None:
        raise RuntimeError(f"The browser drew nothing for {name}.")
    image.crop((0, 0, image.width, drawn[3] + MARGIN)).save(FOLDER / name, optimize=True)


def draw_glyphs(text: str, name: str) -> None:
    renderer, step = GlyphRenderer.from_file(), GLYPH_SIZE + 4
    strip = Image.new("L", (step * len(text) - 4, GLYPH_SIZE), 255)
    for number, character in enumerate(text):
        strip.paste(Image.fromarray(renderer.draw(character)), (step * number, 0))
    strip.save(FOLDER / name, optimize=True)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    symptoms = "Symptom|numbness in the fingers", "Symptom|numbness in the|toes"
    gold = [
        record(ENGLISH, *symptoms, "Body|fingers", "Body|toes", "Drug|metformin"),
        record(CHINESE, "Symptom|左肩|疼痛", "Symptom|右膝疼痛", "Body|左肩", "Body|右膝", "Drug|布洛芬"),
    ]
    wrong = [
        record(ENGLISH, symptoms[0], "Body|fingers", "Body|toes", "Symptom|metformin"),
        record(CHINESE, "Symptom|左肩|疼痛", "Symptom|膝疼痛", "Body|左肩", "Body|右膝", "Drug|布洛芬", "Symptom|好转"),
    ]
    scores = iter([0.98, 0.99, 0.97, 0.62, 0.93, 0.71, 0.99, 0.96, 0.99, 0.55])
    for entity in (entity for row in wrong for entity in row["entities"]):
        entity["score"] = next(scores)
    photograph(show_entities(gold).html, "entities.png", 760)
    photograph(show_entities(prescription()).html, "relations.png", 940)
    photograph(show_entities(wrong, gold).html, "errors.png", 1000)
    draw_glyphs("张华2008年毕业于南京大學。", "glyphs.png")


if __name__ == "__main__":
    main()
