import re
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

import pytest

from leafcore.descriptors import DESCRIPTORS
from leafcore.dictionary import section

PAGE = (Path(__file__).parents[2] / "docs/features.md").read_text(encoding="utf-8")
each_descriptor = pytest.mark.parametrize(
    "key", [pytest.param(key, marks=[pytest.mark.weights] * (key == "embedding")) for key in DESCRIPTORS]
)


def expanded(pattern):
    def choices(part):
        if ".." not in part:
            return part.split(",")
        first, last, step = [*part.split(".."), "1"][:3]
        return [str(number).zfill(len(first)) for number in range(int(first), int(last) + 1, int(step))]

    return map("".join, product(*map(choices, re.split("[{}]", pattern))))


@each_descriptor
def test_the_page_is_current(key):
    assert section(key) in PAGE, "run: python -m leafcore.dictionary > docs/features.md"


def test_the_page_lists_no_descriptor_that_has_gone():
    assert re.findall("^## (.*)", PAGE, re.MULTILINE) == sorted(DESCRIPTORS)


@each_descriptor
def test_the_rows_cover_every_column_once_and_each_has_a_meaning(key):
    columns = resolve_name(DESCRIPTORS[key])().columns()
    patterns = re.findall(r"^\| `([^`]*)` \|", section(key), re.MULTILINE)
    assert sorted(name for pattern in patterns for name in expanded(pattern)) == sorted(columns)
    assert len(set(columns.values())) == len(columns)
