"""Plant names as people write them, reduced to one spelling per taxon."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

_HYBRID = "×"
_RANKS = {
    spelling: rank
    for rank, spellings in {
        "subsp.": "subsp ssp subspecies",
        "var.": "var variety varietas",
        "subvar.": "subvar",
        "f.": "f fo fma forma",
        "subf.": "subf subforma",
        "nothosubsp.": "nothosubsp nothossp",
        "nothovar.": "nothovar",
    }.items()
    for spelling in spellings.split()
}
_DOUBT = re.compile(
    r"\?|(?<![^\s_(\[])(?:cf|cfr|aff|nr|near|prob|probably|possibly|vel aff|indet|undet|indeterminate"
    r"|indetermined|undetermined|unidentified|unknown)(?:\.|(?![^\s_)\]]))",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"[\W_]*(?:n/?a|nan|null|none|s\.? ?n|spp?|no name|not determined|undefined)?[\W_]*"
    r"|#(?:ref|value|name|num|div/0)[!?]?",
    re.I,
)
_EITHER = re.compile(r"(?<=[\w.)'])(?: ?[/+|] ?|[ _]\(?(?:or|and/or|vel|oder|ou)[ _])(?=[^\W\d_])", re.I)
_BOTH = re.compile(r" ?[&;,] ?|[ _](?:and|with|et|und)[ _]")
_EMPHASIS = re.compile(r"</?(?:i|em|b)>|&nbsp;|(?:^|(?<=\s))\*+(?=[A-Z])|(?<=[a-z.])\*+(?!\S)")
_WORD = re.compile(r"(?<!\S)'[^\s'].*?'(?!\S)|\([^()]*\)|×|[^\s(×]+|\S")
_LATIN = re.compile(r"[A-Za-z]{2,}(?:-[A-Za-z]+)*")
_FAMILY = re.compile(
    r"[a-z]+aceae|compositae|cruciferae|gramineae|guttiferae|labiatae|leguminosae|palmae|umbelliferae", re.I
)
_UNNAMED_SPECIES = re.compile(r"spp?|spec|species")
_BELOW_GENUS = re.compile(r"subg|subgen|sect|subsect|ser")
_CONCEPT = re.compile(r"aggr?|s\.?l|s\.?s|s\.?str|s\.?lat|s|l|str|lat|lato|stricto|nov|nom|nud|illeg|ined")
_AUTHOR_LINK = re.compile(
    r"ex|et|in|and|al|f|fil|auct|hort|non|nec|sensu|emend|de|del|della|den|der|di|da|dos|du|la|le|van|von|ter"
)
_ABBREVIATED_AUTHOR = re.compile(r"(?<![\w.])(?:L\.|DC\b|auct\.|hort\.)|[A-Z][^\W\d_]+\.|[A-Z]\. ?[A-Z]\w+")
# Frequent authors of plant names that have no abbreviation and are not everyday words.
_UNABBREVIATED_AUTHOR = re.compile(
    r"L|Linnaeus|Ahrendt|Aiton|Baker|Batsch|Blanco|Blume|Britton|Bunge|Burret|Carri[eè]re|Crantz|Cronquist"
    r"|Diels|Druce|Dunal|Elmer|Gamble|Greene|Hance|Harms|Hayata|Hooker|Koehne|Kunth|Kuntze|Kurz|Makino"
    r"|Marshall|Miller|Moench|Molina|Nakai|Nees|Ohwi|Ortega|Pax|Pursh|Rehder|Roth|Schott|Siebold|Spach|Stapf"
    r"|Swingle|Vahl|Walter"
)
_EPITHET_ENDING = re.compile(r"(?:ea|ata|ica|osa|ula|folia|flora|rubra|alba|nigra|ensis|alis|scens|um)$")
_QUOTES = str.maketrans(dict.fromkeys('\u2018\u2019\u201c\u201d"', "'") | {"\u2715": "×", "\u2a2f": "×"})


@dataclass(frozen=True)
class Taxon:
    """A name without its authors.

    `name` is "" if the text holds none. `species` is the name cut to species rank, and None for a genus
    or a family. A code is its own species and has no `genus`. `certain` is False for a doubtful name.
    """

    name: str
    species: str | None
    genus: str | None
    certain: bool


@lru_cache(maxsize=1 << 17)
def parse_name(text: str) -> Taxon:
    """The taxon that a determination names.

    >>> parse_name("quercus  cf. robur L. ssp. robur")
    Taxon(name='Quercus robur subsp. robur', species='Quercus robur', genus='Quercus', certain=False)
    """
    text = _EMPHASIS.sub(" ", text)
    plain, doubts = _DOUBT.subn(" ", re.sub(r"\bsp\.? (?=(?:aff|cf|nr)\b)", "", _tidy(text)))
    plain = _tidy(re.sub(r"[(\[]\s*[)\]]", " ", plain))
    if is_placeholder(plain):
        return Taxon("", None, None, False)
    first = _first_of_several(plain)
    taxon = _Parser(first, keep_all=False).taxon() or Taxon(first, first, None, True)
    return replace(taxon, certain=not doubts and first == plain)


def folder_class(text: str) -> str:
    """The class that a folder stands for: its name in canonical spelling, less the authors and nothing else.

    >>> folder_class("Quercus_x_Hispanica"), folder_class("Salix alba Sericea"), folder_class("leaf1")
    ('Quercus × hispanica', 'Salix alba Sericea', 'leaf1')
    """
    plain = _tidy(text)
    taxon = _Parser(plain, keep_all=True).taxon()
    return taxon.name if taxon else plain or repr(text)


def is_family(name: str) -> bool:
    """Whether it is the name of a family, with the usual ending or a conserved one.

    >>> is_family("Fagaceae"), is_family("Compositae"), is_family("Fagus")
    (True, True, False)
    """
    return _FAMILY.fullmatch(name) is not None


def is_placeholder(text: str) -> bool:
    """Whether text only stands in for a missing value, as "", "-", "NA", "s.n." and "#REF!" do."""
    return _PLACEHOLDER.fullmatch(text) is not None


def is_doubtful(qualifier: str) -> bool:
    """Whether an identificationQualifier casts doubt. All do but "sp.", "s.l.", "agg." and their like."""
    if is_placeholder(qualifier):
        return "?" in qualifier
    words = map(_bare, qualifier.split())
    return not all(_CONCEPT.fullmatch(word) or word in _RANKS or word in ("sensu", "sp") for word in words)


def _first_of_several(text: str) -> str:
    """The text up to where a second name begins, as in "A / B", "A & B" and "A or b"."""
    masked = re.sub(r"(?<!\S)'[^']*'", lambda cultivar: "'" * len(cultivar[0]), text.translate(_QUOTES))
    cuts = [found.start() for found in _EITHER.finditer(masked)]
    for found in _BOTH.finditer(masked):
        before, after = (
            part.replace("_", " ").split() for part in (text[: found.start()], text[found.end() :])
        )
        if not before or not after:
            continue
        # After a comma there may be authors or a common name.
        joined = "," not in found[0] and (
            len(before) == 1 or _is_epithet(before[-1]) or _begins_a_name(after)
        )
        if joined or after[0] == before[0]:
            cuts.append(found.start())
    return text[: min(cuts, default=len(text))]


def _is_epithet(word: str) -> bool:
    latin = word.islower() and _LATIN.fullmatch(word) is not None
    return latin and not (_is_link(word) or _is_marker(word) or _CONCEPT.fullmatch(word))


def _begins_a_name(words: list[str]) -> bool:
    genus = re.fullmatch(r"[A-Z](?:\.|[a-z]+)", words[0]) and len(words) > 1
    return _is_epithet(words[0]) or bool(genus and (_is_epithet(words[1]) or words[1] in ("sp.", "sp")))


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", re.sub("[\0\u200b\ufeff\xad]", "", text)).split())


def _bare(word: str) -> str:
    return word.lower().rstrip(".,")


def _is_marker(word: str) -> bool:
    bare = _bare(word)
    return bare in _RANKS or bare == "cv" or any(p.fullmatch(bare) for p in (_UNNAMED_SPECIES, _BELOW_GENUS))


def _is_link(word: str) -> bool:
    return word in ("&", ",") or _AUTHOR_LINK.fullmatch(word.rstrip(".,")) is not None


def _could_be_author(word: str) -> bool:
    inner = word.strip("()[]").split()
    return bool(inner) and all(
        _is_link(part) or re.fullmatch(r"\d{4},?|(?:[dl]')?[^\W\d_a-z][^\d]*", part) for part in inner
    )


def _is_authorship(words: list[str]) -> bool:
    """Whether these words can be nothing but a citation of authors."""
    if not words or not all(map(_could_be_author, words)):
        return False
    first = words[0]
    if first.startswith("(") and len(words) > 1:
        return _is_authorship(first[1:-1].split()) or _is_authorship(words[1:])
    # A cultivar or a note may stand beside the authors, so each plain word needs a tie to its neighbour.
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        initial = re.fullmatch(r"(?:[A-Z]\.)+", before) and before != "L."
        tied = initial or _is_link(before) or _is_link(after) or before.endswith((",", ")"))
        if word.isalnum() and not (tied or _is_link(word) or _UNABBREVIATED_AUTHOR.fullmatch(word)):
            return False
    return _ABBREVIATED_AUTHOR.search(" ".join(words)) is not None or any(
        _UNABBREVIATED_AUTHOR.fullmatch(word.strip("(),")) for word in words
    )


class _Parser:
    """Reads a name from left to right. With `keep_all`, a word that may not be an author stays."""

    def __init__(self, text: str, keep_all: bool) -> None:
        spaced = text.translate(_QUOTES).replace("_", " ").replace("ë", "e")
        spaced = re.sub(r"\b(subsp|ssp|var|[A-Z](?=\.[a-z]{4}))\.(?=\w)", r"\1. ", spaced)
        self.words = [_HYBRID if word in ("x", "X") else word for word in _WORD.findall(spaced)]
        self.keep_all = keep_all
        self.shouted = text.isupper()

    def taxon(self) -> Taxon | None:
        """None if the text is not shaped like a scientific name."""
        sign = [self.words.pop(0)] if self.words[:1] == [_HYBRID] else []
        if not self.words or not self._starts_with_genus():
            return None
        genus = " ".join([*sign, self.words.pop(0).capitalize()])
        if not self.keep_all and self._peek().startswith("(") and self._peek(1).islower():
            self.words.pop(0)  # A subgenus.
        epithet = self._epithet()
        if not epithet:
            return self._above_species(genus)
        parts = [genus, *epithet]
        rest = self._below_species(genus)
        # A hybrid formula is a species of its own, apart from its first parent.
        species = [*parts, *rest] if _HYBRID in rest else parts
        return Taxon(" ".join([*parts, *rest]), " ".join(species), None if "." in genus else genus, True)

    def _peek(self, ahead: int = 0) -> str:
        return self.words[ahead] if ahead < len(self.words) else ""

    def _starts_with_genus(self) -> bool:
        word = self.words[0]
        if re.fullmatch(r"[A-Z]\.", word):
            return self._peek(1).islower()
        if self.shouted and len(word) <= 6 and len(self._peek(1)) <= 3:
            return False  # A code such as QURU.
        return bool(_LATIN.fullmatch(word)) and (word.islower() or word.isupper() or word[1:].islower())

    def _epithet(self) -> list[str]:
        """Take the next word if it is an epithet, with the hybrid sign before it if there is one."""
        signs = int(self._peek() == _HYBRID)
        word = self._peek(signs).rstrip(",")
        if self._peek(signs + 1) == "" and word.islower() and len(word) > 5:
            word = word.removesuffix(".")
        if not _LATIN.fullmatch(word) or _is_marker(word) or _is_link(word) or _DOUBT.fullmatch(word):
            return []
        if not word.islower() and (
            (word.isupper() and not self.shouted)
            or _UNABBREVIATED_AUTHOR.fullmatch(word)
            or self._peek(signs + 1) in ("&", "ex", "et")
            or self._peek(signs).endswith(",")
        ):
            return []
        del self.words[: signs + 1]
        return [_HYBRID] * signs + [word.lower()]

    def _above_species(self, genus: str) -> Taxon | None:
        marker, rest = _bare(self._peek()), self.words[1:]
        if _UNNAMED_SPECIES.fullmatch(marker):
            # "Acer sp. 1" is a morphospecies, not the whole genus.
            tail = [f"{marker}.", *rest] if self.keep_all or (rest and not _is_authorship(rest)) else []
        elif _BELOW_GENUS.fullmatch(marker) and rest:
            tail = [f"{marker}.", rest[0].capitalize(), *self._kept(rest[1:])]
        elif marker.startswith("'") or marker == "cv":
            name = " ".join([genus, *self._below_species(genus)])
            return Taxon(name, name, genus, True)
        elif not self.words or _is_authorship(self.words) or (self._is_citation() and not self.keep_all):
            tail = []
        elif _DOUBT.match(marker):
            tail = [_DOUBT.sub(lambda doubt: doubt[0].lower(), self.words[0]), *rest]
        else:
            return None
        return Taxon(" ".join([genus, *tail]), None, None if is_family(genus) else genus, True)

    def _is_citation(self) -> bool:
        return all(map(_could_be_author, self.words)) and bool(re.search(r"[&,]| ex ", " ".join(self.words)))

    def _below_species(self, genus: str) -> list[str]:
        parts: list[str] = []
        between: list[str] = []
        while self.words:
            word = self.words.pop(0)
            found = self._subordinate(word, genus)
            if found:
                parts += [*self._kept(between), *found]
                between = []
            else:
                between.append(word)
        return [*parts, *self._kept(between)]

    def _subordinate(self, word: str, genus: str) -> list[str]:
        """The infraspecific name, cultivar or second parent that begins with `word`, if one does."""
        bare, following = _bare(word), self._peek()
        if word.startswith("'") and word.endswith("'"):
            return [word]
        if bare == "cv" and following:
            cultivar, self.words = " ".join(self.words).strip("'"), []
            return [f"'{cultivar}'"]
        if word == _HYBRID and following:
            if following.capitalize() in (genus, f"{genus[0]}."):
                self.words.pop(0)
            elif following.istitle() and self._peek(1).islower() and not _is_marker(self._peek(1)):
                return [_HYBRID, self.words.pop(0), *self._epithet()]
            return [_HYBRID, *self._epithet()]
        # "F. Muell." is an author and "Hook. f." his son; "f. alba" is a form.
        if bare in _RANKS and (word != "F." or self.shouted) and (epithet := self._epithet()):
            return [_RANKS[bare], *epithet]
        return []

    def _kept(self, words: list[str]) -> list[str]:
        """What belongs in the name, of words that are neither ranks nor their epithets."""
        if self.keep_all:
            start = next((i for i in range(len(words)) if _is_authorship(words[i:])), len(words))
            return words[:start]
        kept = []
        for word in words:
            lower = word.islower() and _LATIN.fullmatch(word) and not _is_link(word)
            cultivar = word.istitle() and _EPITHET_ENDING.search(word) and len(words) == 1
            numbered = re.fullmatch(r"\d{1,3}", word)
            if not (lower or cultivar or numbered) or _is_authorship([word]) or _CONCEPT.fullmatch(word):
                break
            kept.append(word)
        return kept
