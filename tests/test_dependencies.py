"""What the source imports is declared, at the versions that are tested."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DECLARED = [Requirement(line) for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["deep"]]


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def imported():
    for file in (file for folder in ("flows", "tasks", "leafcore") for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_all_that_is_imported_is_declared():
    providers, declared = packages_distributions(), {canonical(each.name) for each in DECLARED}
    foreign = set(imported()) - sys.stdlib_module_names - {"leafflow", "leafflow_tasks", "leafcore"}
    undeclared = [
        name for name in foreign if declared.isdisjoint(map(canonical, providers.get(name, [name])))
    ]
    assert undeclared == []


def test_each_floor_is_a_locked_version():
    packages = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
    floors = {
        (requirement.name, Version(bound.version))
        for requirement in DECLARED
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    assert len(floors) == len(DECLARED)
    assert floors - {(each["name"], Version(each["version"])) for each in packages} == set()
