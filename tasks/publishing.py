"""Puts a trained model in the registry, and gives it `production` if the gate agrees."""

from collections.abc import Callable
from dataclasses import asdict

import pyarrow as pa
import pyarrow.parquet as pq

from leafcore.gate import Decision
from leafcore.model_files import CARD, card_file
from tasks.registry import MANIFEST, Registry, Version
from tasks.training import Trained


def publish(
    registry: Registry, name: str, trained: Trained, judge: Callable[[Version | None], Decision]
) -> tuple[Version, Decision]:
    moves = registry.moves(name)
    decision = judge(registry.production(name))
    pq.write_table(trained.manifest, manifest := pa.BufferOutputStream(), compression="zstd")
    manifest_file = manifest.getvalue().to_pybytes()

    def files_for(number: int) -> dict[str, bytes]:
        card = {"name": name, "version": number, "gate": {**asdict(decision), "moves": moves}, **trained.card}
        return {**trained.files, CARD: card_file(card), MANIFEST: manifest_file}

    version = registry.publish(name, files_for)
    while decision.promote and not registry.promote_after(moves, version, decision.reason):
        # Another publisher moved production meanwhile, so that is the model to beat.
        moves = registry.moves(name)
        decision = judge(registry.production(name))
    return version, decision


def finish_promotion(registry: Registry, version: Version) -> None:
    """Promote a version that passed the gate, if its run died before it could and nothing has moved since."""
    gate = version.card()["gate"]
    if gate["promote"]:
        registry.promote_after(gate["moves"], version, gate["reason"])
