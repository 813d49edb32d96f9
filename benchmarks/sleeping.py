"""A Dask preload for simulations: workers sleep in place of reading and describing. All else is real."""

import hashlib
import os
import time

import numpy as np

from leafcore.extraction import Extraction
from leafcore.images.copies import SIGNATURE_BYTES
from leafcore.segmentation.quality import Quality
from leafflow_tasks.extract import batches, outcomes
from leafflow_tasks.extract.reading import Content


def dask_setup(worker: object) -> None:
    seconds = float(os.environ["SECONDS_AN_IMAGE"])

    def read_ahead(rows):
        for row in rows:
            sha256 = hashlib.sha256(row["source"].encode()).hexdigest()
            yield Content(b"", None, sha256, sha256, row["stamp"])

    def extract_pairs(pairs, recipe):
        count = sum(1 for _ in pairs)
        time.sleep(count * seconds)
        features = np.random.default_rng().random((count, len(recipe.columns)), np.float32)
        return (Extraction(row[None], Quality((), 1.0), bytes(SIGNATURE_BYTES)) for row in features)

    outcomes.read_ahead, batches.extract_pairs, batches.warm_up = (
        read_ahead,
        extract_pairs,
        lambda recipe: None,
    )
