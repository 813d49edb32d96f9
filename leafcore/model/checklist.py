"""Which of a model's classes are on a user's list of species."""

from collections.abc import Iterable, Sequence

from leafcore.errors import InputError
from leafcore.taxa import folder_class, parse_name


def listed_classes(classes: Sequence[str], checklist: Iterable[str]) -> frozenset[str]:
    """Authors and letter case do not count. A subspecies lists its species, and a species its genus.

    >>> listed_classes(["Acer rubrum", "Quercus robur"], ["quercus robur L. subsp. robur", "Ulmus minor"])
    frozenset({'Quercus robur'})
    """
    listed: set[str | None] = set()
    for text in checklist:
        taxon = parse_name(text)
        listed |= {folder_class(text), taxon.name, taxon.species, taxon.genus}
    folded = {name.casefold() for name in listed if name}
    found = frozenset(
        name for name in classes if {name.casefold(), (parse_name(name).species or "").casefold()} & folded
    )
    if not found:
        raise InputError(f"the checklist has none of the model's classes, such as {classes[0]}")
    return found
