"""Folders whose names say when, how or for what images were stored, and not what they show."""

import re
from collections import defaultdict
from collections.abc import Collection

from leafcore.name_forms import EVERYDAY_WORDS, is_scientific, words_of
from leafcore.taxa import parse_name

# ruff: noqa: SIM905
_CONTAINERS = frozenset(
    """batch batches bin box boxes bundle cabinet cab caixa caja cam camera card carton case boite cd
    charge chunk crate cupboard day delivery disc disk drawer dvd fold folder import job karton kasten kiste
    load lot lote month night ordner pack pallet part rack reel roll room round run scanner session set shard
    shelf shipment split stack station tray upload vol volume week year""".split()
)
_STORAGE = frozenset(
    """archive archived archives backup backups bilder collection collections copies copy crop cropped crops
    dataset datasets dcim desktop dev digitised digitized documents download downloads dpi dsc edited eval
    export exports file files final folders foto fotos full herbarium high hires holdout image imagenes images
    imagens img imgs import imported imports inbox incoming input inputs jpeg jpegs jpg jpgs large low lowres
    master masters media medium misc miscellaneous my original originals output outputs photo photographs
    photos pics picture pictures png ppi preview previews processed px queue raw rejected rejects res rescans
    resized samples scan scanned scans sheet sheets size small source sources specimens src staging temp test
    testing tests thumb thumbnails thumbs tif tiff tiffs tmp train training trash undetermined unidentified
    unlabeled unlabelled unnamed unprocessed unsorted untitled uploaded uploads v val valid validation various
    version web work working""".split()
)
_NEVER_A_PLANT = frozenset(
    """android batch canon dcim drone epson fuji fujifilm gopro hasselblad huawei ipad iphone kodak leica
    lumix nikon olympus panasonic pentax phaseone phone pixel ricoh samsung scanner sd shipment smartphone
    sony testset trainset usb validset valset xiaomi""".split()
)
_MONTHS = frozenset(
    """jan january januar janvier enero feb february februar fevrier febrero mar march marz mars marzo apr
    april avril abril may mai mayo jun june juni juin junio jul july juli juillet julio aug august aout agosto
    sep sept september septembre septiembre oct okt october oktober octobre octubre nov november novembre
    noviembre dec dez december dezember decembre diciembre spring summer autumn fall winter""".split()
)
_DESCRIPTIONS = frozenset(
    """abaxial adaxial adult adults background bark bottom closeup color colour damaged detail details disease
    diseased dried dry field flower flowers fresh front fruit fruits gray grayscale grey greyscale habit
    healthy infected juvenile lab leaf leaves lower mature plant plants pressed reverse sample segmented shade
    sick side site plot sun top tree trees underside unhealthy upper view views whole young""".split()
)
# With a number these count something that is no taxon. `leaf1` is a class of the Swedish set.
_COUNTED = frozenset("individual plant plot sample site specimen transect tree view".split())

_YEAR, _MONTH, _DAY = r"(?:1[789]|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"(?<!\d)(?:{_YEAR}([-_. ])\d\d?\1\d\d?|\d\d?([-_. ])\d\d?\2(?:{_YEAR}|\d\d)"
    rf"|{_YEAR}{_MONTH}{_DAY}(?:\d{{4}}|\d{{6}})?|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR})(?!\d)"
)
_DATE_AS_NUMBER = re.compile(
    rf"{_YEAR}(?:{_MONTH}(?:{_DAY}(?:\d{{4}}|\d{{6}})?)?)?|\d\d{_MONTH}{_DAY}"
    rf"|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})(?:{_YEAR}|\d\d)"
)
# 100CANON and 101_0105, as the cameras' file system names them.
_CAMERA = re.compile(r"[1-9]\d\d(?!\d{5})[A-Z\d_]{5}|[1-9]\d\d(?i:canon|nikon|apple|gopro|olymp|msdcf|media)")
_CODE = re.compile(r"[A-Z]{2,6}[-_ ]?\d{0,3}")
_SURE_CODE = re.compile(r"(?:[A-Za-z]|(?!CD)[A-Z]{2}|(?i:species|taxon|class|leaf))[-_ ]?\d{1,4}|[A-Za-z]")
_RANGE = re.compile(r"[A-Za-z]*\d{3,} ?(?:-|_|to) ?[A-Za-z]*\d{3,}")
_BARCODE = re.compile(r"[A-Za-z]+[-_ ]?\d{5,}")


def without_date(folder: str) -> str:
    """A species' folder may also say when it was filled.

    >>> without_date("Acer rubrum 2027-01-05"), without_date("trip 2027-01-05")
    ('Acer rubrum', 'trip 2027-01-05')
    """
    rest = _DATE.sub("", folder).strip(" _-()")
    return rest if _DATE.search(folder) and is_scientific(rest) else folder


def dates_among(folders: Collection[str]) -> set[str]:
    """The bare numbers among a folder's children that are years or dates. Of classes 1 to 2500, none is."""
    numbers = [folder for folder in folders if folder.isdecimal()]
    dates = set(filter(_DATE_AS_NUMBER.fullmatch, numbers))
    return dates if 2 * len(dates) >= len(numbers) else set()


def codes_among(folders: Collection[str]) -> set[str]:
    """Those of a folder's children that spell a word only by chance, as most of their shape spell none.

    >>> codes_among(["ACRU", "QUAL", "CASE", "BOX7", "BOX8"])
    {'CASE'}
    """
    shapes = defaultdict(list)
    for folder in filter(_CODE.fullmatch, folders):
        shapes[re.sub("[A-Z]", "A", re.sub(r"\d+", "9", folder))].append(folder)
    codes: set[str] = set()
    for alike in shapes.values():
        words = list(filter(is_housekeeping, alike))
        codes.update(words if 2 * len(words) < len(alike) else ())
    return codes - {"DCIM", "TEST"}


def is_housekeeping(folder: str) -> bool:
    """Whether it is a date, a camera's folder, a box, a batch or the like. Bare numbers are not judged.

    >>> [is_housekeeping(name) for name in ("5 Jan 2027", "100CANON", "Box 7b", "train", "V01", "Box elder")]
    [True, True, True, True, False, False]
    """
    if folder.isdecimal() or _SURE_CODE.fullmatch(folder):
        return False
    if not parse_name(folder).name or _CAMERA.fullmatch(folder) or _RANGE.fullmatch(folder):
        return True
    words = words_of(folder)
    letters = [word for word in words if not word.isdigit()]
    beginnings = [*words[:2], "".join(words[:2])]
    if (letters and all(map(_is_plain_word, letters))) or not _NEVER_A_PLANT.isdisjoint(beginnings):
        return True
    if is_scientific(folder):
        return False
    numbered = len(words) > 1 and (is_counter(words[1]) or words[-1].isdigit())
    dated = _DATE.search(folder) or any(re.fullmatch(_YEAR, word) for word in words)
    return bool(dated or (numbered and not {words[0], words[-2]}.isdisjoint(_CONTAINERS)))


def is_description(folder: str) -> bool:
    """Whether it tells a state, a view or an individual. Such folders are classes only if the user says so.

    >>> [is_description(name) for name in ("healthy", "Dried leaves", "tree 7", "DES00057", "leaf1")]
    [True, True, True, True, False]
    """
    words = words_of(folder)
    if any(map(str.isdigit, words)):
        return words[0] in _COUNTED or _BARCODE.fullmatch(folder) is not None
    return not _DESCRIPTIONS.isdisjoint(words) and all(
        word in _DESCRIPTIONS or _is_plain_word(word) for word in words
    )


def is_counter(word: str) -> bool:
    """Whether it could count off boxes: a number, a letter or two, or a Roman numeral."""
    return re.fullmatch(r"\d+|[a-z]{1,2}|[ivx]+", word.lower()) is not None


def holds_counters(folder: str) -> bool:
    """Whether the `12` in it is a box or a batch, and no class."""
    word = folder.lower()
    return not (_CONTAINERS | _NEVER_A_PLANT).isdisjoint((word, word.removesuffix("s"))) and "set" not in word


def is_month(folder: str) -> bool:
    """Whether it is one such as `2027-01` or `January`, whose numbered folders are days."""
    return re.fullmatch(rf"{_YEAR}[-_. ]{_MONTH}", folder) is not None or not _MONTHS.isdisjoint(
        words_of(folder)
    )


def _is_plain_word(word: str) -> bool:
    return any(word in words for words in (_CONTAINERS, _STORAGE, _MONTHS, EVERYDAY_WORDS))
