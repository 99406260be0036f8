"""Carrying a trained head over to other entity types."""

from typing import Any

import torch


@torch.no_grad()
def copy_shared_weights(source: Any, target: Any) -> None:
    """Copy every weight, and of those that run over the labels, the parts for the labels that both models have."""
    shared = sorted(source.config.label2id.keys() & target.config.label2id.keys())
    weights, started = source.state_dict(), target.state_dict()
    for name, axes in source.label_weights.items():
        old, new = weights[name], started[name]
        # An axis may go on past the labels, as the CRF's does for the sentence's edge.
        beyond = range(source.config.num_labels - len(old), 0)
        old_cells, new_cells = (
            torch.meshgrid(
                [torch.tensor([*(model.config.label2id[label] for label in shared), *beyond])] * axes, indexing="ij"
            )
            for model in (source, target)
        )
        new[new_cells] = old[old_cells]
        weights[name] = new
    target.load_state_dict(weights)
