"""What a curator sees when deciding on a specimen: its two names, and examples of each."""

from contextlib import suppress
from dataclasses import dataclass

from leafcore.errors import LeafflowError
from leafflow_tasks.desk.browsing import at_sources
from leafflow_tasks.desk.decisions import history_of, latest
from leafflow_tasks.desk.desk import Desk
from leafflow_tasks.desk.index import Index, Row
from leafflow_tasks.desk.pictures import LARGE, THUMBNAIL


@dataclass(frozen=True)
class Comparison:
    """`label` is the name to confirm, and `suggested` its rival. `examples` are by name."""

    specimen: Row
    label: str | None
    suggested: str | None
    examples: dict[str, list[Row]]
    ranking: Row | None
    history: list[Row]

    @property
    def notes(self) -> str:
        """On one line, as a form's field gives it back."""
        return " ".join(((latest(self.history, "note") or {}).get("notes") or "").split())


def compare(desk: Desk, index: Index, copies: list[Row], case: Row | None) -> Comparison:
    """For the image of these `copies`, which may be a `case` of some queue."""
    open_case = case if case and not case["done"] else {}
    specimen = next((copy for copy in copies if copy["source"] == open_case.get("source")), copies[0])
    label = open_case.get("label") or (specimen["name"] if specimen["certain"] else None)
    suggested = open_case.get("suggested")
    ranking = desk.stored_ranking(index, specimen) if suggested else desk.ranking(index, specimen)
    ranked = [it["species"] for it in ranking["top"]] if ranking and ranking["status"] != "unknown" else []
    if specimen["species"] or open_case.get("queue") == "conflicts":
        suggested = suggested or next((name for name in ranked if name != label), None)
        names = [label, suggested]
    else:
        # Only the model's answer can be accepted. It is shown beside the runner-up.
        suggested, names = next(iter(ranked), None), [*ranked[:2], label][:2]
    examples = {name: desk.examples(index, specimen, name) for name in names if name}
    if suggested and (copy := open_case.get("other")):
        # The copy that has the other name comes first.
        examples[suggested][:0] = at_sources(index, [copy]).values()
    suggested = None if suggested == label else suggested
    return Comparison(specimen, label, suggested, examples, ranking, history_of(index, specimen["sha256"]))


def prepare(desk: Desk, index: Index, case: Row) -> None:
    """Do the slow parts for the next case while the curator looks at this one."""
    with suppress(LeafflowError, OSError):
        comparison = compare(desk, index, index.copies(case["sha256"]), case)
        desk.picture(comparison.specimen, LARGE)
        for examples in filter(None, comparison.examples.values()):
            desk.picture(examples[0], LARGE)
            for example in examples:
                desk.picture(example, THUMBNAIL)
