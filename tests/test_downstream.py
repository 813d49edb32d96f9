"""The examples of docs/downstream.md, each in a process of its own."""

import re
import subprocess
import sys
from pathlib import Path

from leafcore.recipes import load_recipe
from leafflow_tasks.storage.uris import locate
from tests.support.leaves import A, grow, leaf, put

PAGE = Path(__file__).parents[1] / "docs/downstream.md"
WITHOUT_PREFECT = "\nimport sys\nassert not {'prefect', 'distributed', 'flows', 'tasks'} & set(sys.modules)"


def output_of(example):
    done = subprocess.run([sys.executable, "-c", example + WITHOUT_PREFECT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_examples_run_as_written(leafflow, tmp_path, s3):
    loading, wrapping, pipeline, reading = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    leafflow("run", grow(tmp_path / "leaves"), "--classifier", "lda").succeeded()
    put(tmp_path / "new.jpg", leaf(A, 0))
    (tmp_path / "tasks.py").write_text("raise SystemExit('the project has its own tasks')")

    answer = output_of(loading)
    assert answer.startswith(f"identified {A}")
    version = "leafflow-workspace/models/leaf/1"
    for file in (tmp_path / version).iterdir():
        (locate(s3) / file.name).write(file.read_bytes())
    assert output_of(loading.replace(version, s3)) == answer

    leafflow("models", "export", "leaf", "leaf.zip").succeeded()
    assert output_of(wrapping).split() == ["identified", *A.split()]
    # MLflow's copy is whole, and answers in a process that has never seen the wrapper.
    (tmp_path / "leaf.zip").unlink()
    assert A in output_of("import mlflow\n" + wrapping[wrapping.index("loaded =") :])

    accuracy, predicted, _ = output_of(pipeline).splitlines()
    assert float(accuracy) > 0.9
    assert A in predicted

    shape, worst = output_of(reading).splitlines()
    assert shape == str((18, len(load_recipe("leaf").columns)))
    assert worst.count(".jpg") == 3
