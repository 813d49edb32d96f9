"""The name that a record gives its specimen, from whichever columns hold it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import pyarrow.compute as pc
from dateutil.parser import parse

from leafcore.taxa import Taxon, is_doubtful, is_family, is_placeholder, parse_name
from leafflow_tasks.labels.columns import Cells

MACHINE = "leafflow"
"""How identifiedBy begins in our own exports, so that a model never learns from its own answers."""

NAME_COLUMNS = ("scientific_name", "species", "genus", "label", "family")
_ABOVE_SPECIES = ("genus", "family", "order", "class", "phylum", "kingdom")
_FIRST_SPREADSHEET_DAY = date(1899, 12, 30)
_JOINT = "\x1f"
_PARTS = (
    *("scientific_name", "species", "genus", "specific_epithet", "infraspecific_epithet", "family", "label"),
    *("authorship", "taxon_rank", "verbatim_taxon_rank", "qualifier", "verbatim_name"),
)
GBIF_COLUMNS = frozenset({"gbif_id", "verbatim_name", "accepted_name", "taxon_key"})
# BOLD's and UNITE's clusters of sequences, which GBIF gives in place of a name.
_CLUSTER = re.compile(r"BOLD:\w+|SH\d+\.\d+FU")


class Determination(NamedTuple):
    """`rival` says what the record's history calls current, if that is another name."""

    verbatim: str | None
    name: str | None
    species: str | None
    genus: str | None
    family: str | None
    certain: bool
    rival: str | None = None
    determined: str | None = None


def determine(cells: Cells) -> list[Determination]:
    """One for each row."""
    columns = (pc.replace_substring(cells.column(key), _JOINT, " ") for key in _PARTS)
    joined = pc.binary_join_element_wise(*columns, _JOINT).to_pylist()
    interpreted = repeat(not GBIF_COLUMNS.isdisjoint(cells.positions), len(joined))
    named = map(_determine, joined, by_machine(cells), interpreted, strict=True)
    return [
        Determination(*names[:-1], _date(written)) if written else names
        for names, written in zip(named, cells.texts("date_identified"), strict=True)
    ]


@lru_cache(maxsize=1 << 16)
def _date(text: str) -> str | None:
    """In ISO form, to the day if it has one. Of two readings the later counts, so that no conflict is missed.

    >>> [_date(text) for text in ("15 Jan 2027", "05/01/2027", "46402", "2027-01", "spring 1950", "s.d.")]
    ['2027-01-15', '2027-05-01', '2027-01-15', '2027-01', '1950', None]
    """
    if re.fullmatch(r"\d{5}", text):
        return str(_FIRST_SPREADSHEET_DAY + timedelta(int(text)))
    if not (found := re.search(r"(?<!\d)\d{4}(?:-(?:0[1-9]|1[0-2])(?:-[0-3]\d)?)?(?!\d)", text)):
        return None
    if "-" not in found[0] and len(re.findall(r"\d+|[^\W\d]+", text)) == 3:
        orders = (False,) if text.startswith(found[0]) else (False, True)
        with suppress(ValueError, OverflowError):
            return str(max(parse(text, dayfirst=order, ignoretz=True).date() for order in orders))
    return found[0]


def by_machine(cells: Cells) -> list[bool]:
    """For each row, whether leafflow itself made the determination."""
    flags: list[bool] = pc.starts_with(cells.column("identified_by"), MACHINE).to_pylist()
    return flags


@lru_cache(maxsize=1 << 17)
def _determine(joined: str, machine: bool, by_gbif: bool) -> Determination:
    record = {key: part for key, part in zip(_PARTS, joined.split(_JOINT), strict=True) if part}
    verbatim = _written_name(record)
    rank = record.get("taxon_rank", "").lower()
    written = parse_name(verbatim)
    taxon = parse_name(verbatim.removesuffix(f" {record.get('authorship')}"))
    if rank in _ABOVE_SPECIES and re.match(r"\w+ [A-Z]", verbatim):
        taxon = parse_name(verbatim.split()[0])  # What follows is an author, however like an epithet.
    if by_gbif or _CLUSTER.fullmatch(verbatim):
        taxon = _accepted(taxon, record)
    family = taxon.name if is_family(taxon.name) else parse_name(record.get("family", "")).name
    genus = None if rank in _ABOVE_SPECIES[1:] and not taxon.species else taxon.genus
    if taxon.species and not genus:
        genus = parse_name(record.get("genus", "")).genus
    doubted = is_doubtful(record.get("qualifier", "")) or casts_doubt(record.get("verbatim_name", ""))
    certain = written.certain and bool(taxon.name) and not machine and not doubted
    return Determination(verbatim or None, taxon.name or None, taxon.species, genus, family or None, certain)


def casts_doubt(verbatim_name: str) -> bool:
    """GBIF drops "cf." and "aff." from the names that it interprets."""
    taxon = parse_name(verbatim_name)
    return bool(taxon.name) and not taxon.certain


def _accepted(taxon: Taxon, record: Mapping[str, str]) -> Taxon:
    """GBIF's scientificName is what it matched, which may be a synonym. `species` is the accepted name."""
    accepted = parse_name(record.get("species", ""))
    if accepted.genus and accepted.species:
        # It writes a hybrid's name there without the sign.
        same = (taxon.species or "").replace("× ", "") == accepted.species.replace("× ", "")
        return taxon if same else accepted
    if _CLUSTER.fullmatch(taxon.name):
        return parse_name(record.get("genus") or record.get("family", ""))
    return taxon


def _written_name(record: Mapping[str, str]) -> str:
    if (whole := record.get("scientific_name", "")) and whole.lower() != "undefined":
        return whole
    genus = record.get("genus", "")
    species = record.get("species") or record.get("specific_epithet", "")
    # Beside a genus column, "species" may hold the epithet alone or the whole name.
    if genus:
        species = species.removeprefix(f"{genus[0]}. ")
    words = species.replace("_", " ").split() or [""]
    whole_name = words[0].lower() == genus.lower() or (
        len(words) > 1 and words[0].istitle() and words[1].islower() and len(words[0]) > 1
    )
    parts = (
        [species]
        if whole_name
        else [genus, "" if is_placeholder(species) and "?" not in species else species]
    )
    if infraspecific := record.get("infraspecific_epithet"):
        rank = record.get("verbatim_taxon_rank") or record.get("taxon_rank", "")
        parts += ["" if rank.lower() == "species" else rank.lower(), infraspecific]
    return " ".join(filter(None, parts)) or record.get("label") or record.get("family", "")
