"""One key for the duplicates of a gathering, however each herbarium wrote the collector."""

import re
import unicodedata
from functools import lru_cache

from leafflow_tasks.labels.image_index import is_rounded, ungrouped

_NEXT_COLLECTOR = re.compile(r"[|;&]|\s(?:and|with|et|y|und)\s")
_NOT_A_SURNAME = frozenset({"jr", "sr", "ii", "iii", "dr", "mr", "mrs", "leg", "coll", "al"})
_GROUPS = frozenset({"collector", "expedition", "team", "survey", "class", "students"})
_NOBODY = frozenset({"unknown", "anon", "anonymous", "unspecified", "illegible"})


def gathering(collector: str, number: str) -> str | None:
    """The first collector's surname and the number, or None if either is missing, as with "s.n."."""
    if is_rounded(number):
        return None
    surname = _surname(collector)
    if surname and number.isascii() and number.isdigit() and number[0] != "0":
        return f"{surname} {number}"
    runs = re.findall(r"[^\W\d_]+|[1-9]\d*", ungrouped(unicodedata.normalize("NFKC", number)).lower())
    if not surname or not any(map(str.isdigit, runs)) or "".join(runs[:2]).startswith("sn"):
        return None
    # Some herbaria repeat the collector, or write "No.", before the number.
    return f"{surname} {'-'.join(run for run in runs if run not in (surname, 'no'))}"


@lru_cache(maxsize=1 << 16)
def _surname(collectors: str) -> str | None:
    plain = "".join(c for c in unicodedata.normalize("NFKD", collectors) if not unicodedata.combining(c))
    # Before the first comma is "Surname" or "Given Surname"; either way the surname comes last.
    first = _NEXT_COLLECTOR.split(plain)[0].partition(",")[0]
    words = [word for word in re.findall(r"[^\W\d_]{2,}", first) if word.lower() not in _NOT_A_SURNAME]
    names = [word for word in words if not (word.isupper() and len(word) <= 3)] or words
    if not names or _NOBODY.intersection(map(str.lower, names)):
        return None
    return (
        " ".join(re.findall(r"\w+", first.casefold()))
        if names[-1].lower() in _GROUPS
        else names[-1].casefold()
    )
