"""Puts a trained model in the registry, and gives it `production` if the gate agrees."""

from collections.abc import Callable
from dataclasses import asdict

from leafcore.model.files import CARD, card_file
from leafcore.recipes import Recipe
from leafcore.training.gate import Decision
from leafflow_tasks.labels.classes import Rank
from leafflow_tasks.store.collections import DEMOS, check_name
from leafflow_tasks.store.registry import MANIFEST, Registry, Version, manifest_file
from leafflow_tasks.train.fitting import Trained
from leafflow_tasks.train.training_set import TrainingSet


def model_name(recipe: Recipe, rank: Rank, collections: list[str], given: str | None = None) -> str:
    """The name `given`, or else the recipe's, with the rank if that is not species."""
    default = recipe.name if rank == "species" else f"{recipe.name}-{rank}"
    name = given or (collections[0] if len(collections) == 1 and collections[0] in DEMOS else default)
    check_name(name, "model")
    return name


def trained_on(registry: Registry, name: str, data: TrainingSet, recipe: Recipe) -> Version | None:
    """The latest version, if it has learnt from the same images, labels and features."""
    if (latest := registry.latest(name)) is None:
        return None
    card = latest.card()
    return latest if (card["data_digest"], card["fingerprint"]) == (data.digest, recipe.fingerprint) else None


def publish(
    registry: Registry, name: str, trained: Trained, judge: Callable[[Version | None], Decision]
) -> tuple[Version, Decision]:
    """Store a new version, and promote it if `judge` prefers it to the one in production."""
    moves = registry.moves(name)
    decision = judge(registry.production(name))
    manifest = manifest_file(trained.manifest)

    def files_for(number: int) -> dict[str, bytes]:
        card = {"name": name, "version": number, "gate": {**asdict(decision), "moves": moves}, **trained.card}
        return {**trained.files, CARD: card_file(card), MANIFEST: manifest}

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
