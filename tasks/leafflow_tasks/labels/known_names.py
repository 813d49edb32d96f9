"""Tells a name that a curator means from a note or an abbreviation, with the help of the labels there are."""

import re
from collections import Counter
from collections.abc import Iterable

from leafcore.name_forms import EVERYDAY_WORDS, SCIENTIFIC, form_of, is_scientific
from leafcore.taxa import Taxon, folder_class, is_family, parse_name
from leafflow_tasks.store.catalogue import Snapshot

_ALSO_IN_NAMES = frozenset({"and", "with", "in", "species"})
_LOWER_CASE_WORD = re.compile(r"(?<![\w.'-])[a-z]{2,}\b(?!\.)")
_ABBREVIATED = re.compile(r"([A-Z])[a-z]{0,3}\. ?([a-z].*)")
_WITH_AUTHOR = re.compile(r"[A-Z][a-z]+ [a-z-]+ [A-Z(].*")


class KnownNames:
    """`names` are those of the present labels at every rank, and `folders` those that folders give."""

    def __init__(self, current: Snapshot) -> None:
        rows = current.query(
            """SELECT DISTINCT name, species, genus, family, origin
               FROM (FROM uncorrected UNION ALL BY NAME FROM corrections WHERE written NOT NULL)
               WHERE name NOT NULL"""
        ).to_pylist()
        self.names = {row[rank] for row in rows for rank in ("name", "species", "genus", "family")} - {None}
        self.folders = {row["name"] for row in rows if row["origin"] == "folder"}
        forms = Counter(map(form_of, sorted({row["name"] for row in rows})))
        self._usual_form = max(forms, key=forms.__getitem__, default=None)

    def add(self, names: Iterable[str]) -> None:
        """Another thread may be reading them."""
        if new := set(names) - self.names:
            self.names = self.names | new

    def fault_in(self, text: str) -> str | None:
        """Why this cannot be taken for a name, and what to write instead."""
        taxon = parse_name(text)
        if not taxon.name or folder_class(text) in self.names:
            return None
        words = _LOWER_CASE_WORD.findall(text)
        is_remark = not (EVERYDAY_WORDS - _ALSO_IN_NAMES).isdisjoint(words)
        if not is_remark and self._is_name(text, taxon):
            return None
        if short := _ABBREVIATED.fullmatch(text):
            initial, epithet = short.groups()
            whole = [name for name in self.names if name[0] == initial and name.endswith(f" {epithet}")]
            example = f", as in {min(whole)!r}" if whole else ""
            return f"{text!r} is abbreviated; write the genus out{example}"
        if text.isalpha():
            return (
                f"no label has the name {text!r}; write the label again to confirm it, "
                f"or a new genus as '{text.title()} sp.'"
            )
        return (
            f"{text!r} is not a plant name; put remarks in the column notes, and give a new name its author"
        )

    def _is_name(self, text: str, taxon: Taxon) -> bool:
        if taxon.name in self.names or is_family(taxon.name) or _WITH_AUTHOR.fullmatch(text):
            return True
        form = form_of(taxon.name)
        if form == SCIENTIFIC:
            return taxon.genus in self.names or is_scientific(text, strictly=True)
        if form == "word":
            return " sp" in text
        # Codes and common names are names where the other labels are such.
        return form == self._usual_form and not _ABBREVIATED.fullmatch(text)
