"""Which of the folders above an image, if any, is its class."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from leafcore.name_forms import is_scientific
from leafcore.taxa import is_family, parse_name
from leafflow_tasks.labels.folder_names import (
    codes_among,
    dates_among,
    holds_counters,
    is_counter,
    is_description,
    is_housekeeping,
    is_month,
    without_date,
)
from leafflow_tasks.store.collections import FolderLabels


@dataclass(frozen=True)
class FolderLevels:
    """By the path of each folder that holds images: the name that gives their class, or else its rivals."""

    classes: dict[str, str]
    unclear: dict[str, list[str]]


def choose_levels(images_in: Mapping[str, int], setting: FolderLabels) -> FolderLevels:
    """`images_in` counts the images that lie directly in each folder.

    >>> choose_levels({"Fagaceae/Quercus robur/healthy": 9, "incoming/2027/01": 5}, "auto").classes
    {'Fagaceae/Quercus robur/healthy': 'Quercus robur'}
    >>> choose_levels({"north/V01": 9, "south/V02": 9}, "auto").unclear["north/V01"]
    ['north', 'V01']
    """
    if setting == "off":
        return FolderLevels({}, {})
    possible = _possible_classes(images_in)
    if setting != "auto":
        at_depth = {
            folder: [above for above in chain if above.count("/") + 1 == setting]
            for folder, chain in possible.items()
        }
        return FolderLevels({folder: _name(*found) for folder, found in at_depth.items() if found}, {})
    describes = cache(is_description)
    chains = {
        folder: [above for above in chain if not describes(_name(above))]
        for folder, chain in possible.items()
    }
    tree = _Tree(chains, images_in)
    levels = FolderLevels({}, {})
    for folder, chain in chains.items():
        names = list(dict.fromkeys(map(_name, tree.narrowed(chain))))
        if len(names) == 1:
            levels.classes[folder] = names[0]
        elif names:
            levels.unclear[folder] = names
    return levels


class _Tree:
    """Weighs the folders on one path by what else lies in them."""

    def __init__(self, chains: Mapping[str, list[str]], images_in: Mapping[str, int]) -> None:
        self._below: Counter[str] = Counter()
        self._own: Counter[str] = Counter()
        for folder, chain in chains.items():
            self._below.update(dict.fromkeys(chain, images_in[folder]))
            self._own.update(dict.fromkeys(chain[-1:], images_in[folder]))
        self._total = self._own.total()

    def narrowed(self, chain: list[str]) -> list[str]:
        """Those of a path's possible classes that nothing speaks against."""
        species = [above for above in chain if is_species(_name(above), last=above == chain[-1])]
        if species:
            alike = len({parse_name(_name(above)).species for above in species}) == 1
            return species[-1:] if alike else species
        rest = [above for above in chain if above == chain[-1] or not self._only_groups(above)]
        if not rest or self._holds_mostly_its_own(rest[0]):
            return rest[:1]
        # A stray image beside the folders of classes has none.
        return rest if len(rest) > 1 else []

    def _only_groups(self, folder: str) -> bool:
        """A family, or one folder around all the others."""
        return is_family(_name(folder)) or (
            self._below[folder] == self._total and not self._holds_mostly_its_own(folder)
        )

    def _holds_mostly_its_own(self, folder: str) -> bool:
        return 2 * self._own[folder] > self._below[folder]


def _possible_classes(images_in: Mapping[str, int]) -> dict[str, list[str]]:
    """For each folder, the paths of those from the top down to it that housekeeping did not name."""
    chains = {folder: list(accumulate(folder.split("/"), "{}/{}".format)) for folder in images_in if folder}
    children = defaultdict(set)
    for chain in chains.values():
        for above in chain:
            parent, _, name = above.rpartition("/")
            children[parent].add(name)
    dates = {parent: dates_among(names) for parent, names in children.items()}
    codes = set().union(*map(codes_among, children.values()))
    housekeeping = cache(lambda name: name not in codes and is_housekeeping(name))

    @cache
    def is_date_or_counter(path: str) -> bool:
        parent, _, name = path.rpartition("/")
        month_or_day = name.isdecimal() and len(name) <= 2 and int(name) <= 31
        if is_counter(name) and holds_counters(_name(parent)):
            return True
        return name in dates[parent] or bool(month_or_day and parent and is_year_or_month(parent))

    def is_year_or_month(path: str) -> bool:
        return is_date_or_counter(path) or is_month(_name(path))

    return {
        folder: [above for above in chain if not is_date_or_counter(above) and not housekeeping(_name(above))]
        for folder, chain in chains.items()
    }


def _name(path: str) -> str:
    return without_date(path.rpartition("/")[2])


def is_species(name: str, last: bool) -> bool:
    """`Costa Rica` has the ending of one, so a capital on the epithet counts only in the last place."""
    return is_scientific(name) and (last or not name.istitle() or "_" in name)
