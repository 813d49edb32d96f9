"""What was approximated because of a collection's size, in words for the model card."""

from collections.abc import Sequence

import numpy as np

from leafcore.recipes.candidates import Candidate, by_name
from leafcore.recipes.schema import Training
from leafcore.training.splits import SCORED_ROWS, Rows, is_large, learnt_limit, shares_scaling


def shortcuts_taken(rows: Rows, training: Training, candidates: Sequence[Candidate]) -> list[str]:
    count, notes = len(rows.labels), []
    for candidate in candidates:
        if note := candidate.classifier.approximation(count, rows.classes):
            notes.append(f"{candidate.name} {note}")
    sampled = [
        name
        for name, (first, *_) in by_name(candidates).items()
        if not (first.classifier.learns_from_means or first.classifier.learns_from_sums)
    ]
    if sampled and count > (limit := learnt_limit(rows.classes, training)):
        notes.append(f"a stratified sample of {limit:,} images is what {', '.join(sampled)} learn from")
    if shares_scaling(rows):
        notes.append("scaling and selection are fitted on a sample of one training fold")
    if np.bincount(rows.folds).max() > SCORED_ROWS:
        notes.append(
            f"classifiers are compared and calibrated, and strangeness is measured, on {SCORED_ROWS:,} "
            "images of each fold, though the model's own figures count every image"
        )
    if is_large(rows):
        notes.append("settings are tuned on a stratified sample, and classifiers far behind there stop early")
    return list(dict.fromkeys(notes))
