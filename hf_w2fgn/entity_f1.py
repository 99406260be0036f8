"""The metric as an `evaluate` module: `evaluate.load(hf_w2fgn.METRIC_PATH)`."""

from typing import Any

import datasets
import evaluate

from hf_w2fgn import score_entities  # `evaluate` runs a copy of this file, outside the package
from hf_w2fgn.core.entities import Entity
from hf_w2fgn.scoring.matching import pair_documents

_ENTITIES = datasets.List(
    {"entity_group": datasets.Value("string"), "spans": datasets.List(datasets.List(datasets.Value("int64")))}
)


class EntityF1(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Exact-match precision, recall and F1 of flat, nested and discontinuous entities.",
            citation="",
            inputs_description="One list of entities for each document, as the pipeline and load_corpus give them.",
            features=datasets.Features(predictions=_ENTITIES, references=_ENTITIES),
        )

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one document."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add documents. The stored form needs the same fields in every entity."""
        documents = list(pair_documents(predictions, references))
        super().add_batch(
            predictions=[list(map(_stored, document.predicted)) for document in documents],
            references=[list(map(_stored, document.gold)) for document in documents],
        )

    def _compute(self, predictions: Any, references: Any) -> dict[str, Any]:
        return score_entities(predictions, references)


def _stored(entity: Entity) -> dict[str, Any]:
    return {"entity_group": entity.label, "spans": list(map(list, entity.spans))}
