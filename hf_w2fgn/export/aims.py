"""Meeting a model's aim again, since int8 moves the scores that its threshold was chosen for."""

import logging
from collections.abc import Sequence

from ..core.decoding_options import read_aim
from ..core.documents import Document
from ..core.errors import InputError
from ..core.processing_arrays import Preprocessor
from ..core.tagger import Tagger
from ..scoring.thresholds import tune_decoding
from ..view.tables import printable

logger = logging.getLogger(__name__)


def refuse_aim(processor: Preprocessor) -> None:
    """For int8 with no dev data."""
    if (aim := read_aim(processor.aim)).measure:
        raise InputError(
            f"The model is tuned for a {aim.measure} of {aim.least:.1%}, which it may miss in int8. To meet it again, "
            "run `w2fgn export --quantize int8` with --validation_file, and use that export. Or do not quantize it."
        )


def meet_aim(exported: Tagger, gold: Sequence[Document]) -> dict[str, float]:
    """Tune a model that has a least recall or precision, and return the one that it then reaches, by its name."""
    decoding = exported.processor.decoding()
    if (measure := (aim := read_aim(decoding.aim)).measure) is None:
        return {}
    wanted = f"The model is tuned for a {measure} of {aim.least:.1%}"
    decoding, _, result = tune_decoding(exported, exported.preprocess([doc.text for doc in gold]), gold, decoding, aim)
    if not result["met"]:
        raise InputError(
            f"{wanted}, but in int8 it reaches {result['scores'][measure]:.1%} on the validation data, so nothing was "
            "written. Export it without --quantize, or first ask for less with `w2fgn tune`."
        )
    for note in result["notes"]:
        logger.warning("%s", printable(note))
    exported.processor.store(decoding)
    return {measure: result["scores"][measure]}
