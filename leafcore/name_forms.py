"""What kind of name a text is, for telling plant names from notes, dates and the folders of daily work."""

import re
import unicodedata
from functools import lru_cache

from leafcore.taxa import parse_name

SCIENTIFIC = "scientific"
# None of these is a genus or an epithet.
EVERYDAY_WORDS = frozenset(
    """a about again all already also and another any are as ask at back bad be before better but by can
    cannot certain check checked checking come compare confirm confirmed correct corrected could data delete
    deleted determine did different discard do does done dont doubtful duplicate duplicates else error expert
    fine fix fixed for from genus good has have help her here him his how i id idea identify if ignore in
    incorrect is it its just keep label labels later leave like likely look looks may maybe me might mine
    misidentified mixed more must name need needed needs new next no none not note notes nothing now of off
    ok okay old on one only other others our out pending perhaps please plus question redo remove rescan
    review revise revisit right same see seems seen should skip some soon sort sorted species specimen status
    still sure taxon tbd than that the them then there these this those to todo tomorrow too try unclear
    unsure up us use verify verified very wait was we what when which who why will with wrong yes yet
    you""".split()  # noqa: SIM905
)
_EPITHET = re.compile(
    r".*(?:a|ae|i|is|um|us|[aeo]ns|[oi]des|pes|[aeio]x|ys|os|ur|u|ops|ceps|color|ior|major|minor|[do]go|ago|ndo"
    r"|(?:[ae]ns|al|ar|il|estr|ustr|form|erm|enn|ev|av|id|oll|ulc|ul)e|(?:[fgpb]|st|ac|ch|and)er|[dgrpltn]on)"
)
_GENUS = re.compile(r".*(?:a|us|um|is|[aei]x|on|ys|os|ae|[aeo]ns)")
_ENGLISH = re.compile(r".*(?:ed|ing|y|[^aeiu]s)")
_RUNS = re.compile(r"[^\W\d_]+|\d+")


def words_of(text: str) -> list[str]:
    """Its runs of letters and of digits, in lower case and without accents.

    >>> words_of("rawScans_März2027")
    ['raw', 'scans', 'marz', '2027']
    """
    parted = re.sub(
        r"(?<=[A-Za-z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{2})(?=[A-Z]$)", " ", unicodedata.normalize("NFKD", text)
    )
    return _RUNS.findall("".join(char for char in parted if not unicodedata.combining(char)).lower())


@lru_cache(maxsize=1 << 16)
def is_scientific(text: str, strictly: bool = False) -> bool:
    """Whether it names a species in Latin. Any two words parse as one, so their endings have to tell.

    One Latin ending is enough, unless both are asked for `strictly`.

    >>> [is_scientific(text) for text in ("Acer negundo", "Prunus mume", "Check later", "Field trip")]
    [True, True, False, False]
    """
    taxon = parse_name(text)
    if not taxon.genus or not taxon.species:
        return False
    genus, epithet, *_ = taxon.species.replace("× ", "").lower().split()
    if genus in EVERYDAY_WORDS or epithet in EVERYDAY_WORDS:
        return False
    latin_genus, latin_epithet = bool(_GENUS.fullmatch(genus)), bool(_EPITHET.fullmatch(epithet))
    if strictly:
        return latin_epithet and (latin_genus or genus.endswith(("e", "er", "es", "o", "ar", "ps")))
    return latin_epithet or (latin_genus and not _ENGLISH.fullmatch(epithet))


def form_of(name: str) -> str:
    """Names of one scheme share a form. That of a code is its pattern of letters and digits.

    >>> [form_of(name) for name in ("Acer rubrum", "Acer", "Red oak", "V01", "2027-01-05")]
    ['scientific', 'word', 'words', 'A9', '999']
    """
    if is_scientific(name):
        return SCIENTIFIC
    words = words_of(re.sub(r" spp?\.?$", "", name))
    if any(map(str.isdigit, words)):
        return "".join("9" if word.isdigit() else "A" for word in words)
    return "word" if len(words) < 2 else "words"
