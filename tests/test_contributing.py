"""The descriptor and the classifier of docs/contributing.md, from a recipe to a loaded model."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType

import leafcore
from leafcore.classifiers import CLASSIFIERS
from leafcore.descriptors import DESCRIPTORS
from tests.support.leaves import B, leaf
from tests.support.models import files_of, save, trained

PAGE = Path(__file__).parents[1] / "docs/contributing.md"


def test_one_file_and_one_line_add_a_descriptor_or_a_classifier(tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for table, source, line in zip((DESCRIPTORS, CLASSIFIERS), blocks[::2], blocks[1::2], strict=True):
        [(name, target)] = ast.literal_eval(line).items()
        module = ModuleType(target.partition(":")[0])
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(source, vars(module))
        monkeypatch.setitem(table, name, target)
    (recipe := tmp_path / "autumn.toml").write_text('extends = "leaf"\ndescriptors.redness.margin = 5')

    model = leafcore.load_model(save(files_of(trained("medians", recipe)), tmp_path))
    assert "redness_share" in model.recipe.columns
    assert model.identify(leaf(B, 100))[0].top[0].species == B
