import os
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

from leafflow_tasks.cluster import stages
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.checkpoints import Checkpoint, LostCheckpoint
from tests.support.leaves import A, B, grow


class Killed(BaseException):
    pass


@pytest.fixture
def leafflow(leafflow):
    leafflow("ingest", grow("scans", (A, B))).succeeded()
    return leafflow


@pytest.fixture
def jobs(monkeypatch):
    """The names of those that were run. `before` has what is to happen before the first of some name."""

    class Jobs(list):
        def __call__(self, job, *place):
            self.before.pop(job.func.__name__, lambda: None)()
            self.append(job.func.__name__)
            return run(job, *place)

    run = stages._run
    (ran := Jobs()).before = {}
    monkeypatch.setattr(stages, "_run", ran)
    return ran


def checkpoints():
    return list(Path().glob("*/scratch/training-*"))


def train(leafflow, *options):
    return leafflow.json("train", "--classifier", "lda", "--classifier", "knn", *options)


def kill_before_predicting(leafflow, jobs):
    def kill():
        raise Killed

    jobs.before["_predict"] = kill
    with pytest.raises(Killed):
        train(leafflow)
    jobs.clear()


def test_a_killed_training_goes_on_from_its_last_job_to_the_same_model(leafflow, jobs):
    undisturbed = train(leafflow)
    assert checkpoints() == []
    everything = list(jobs)
    kill_before_predicting(leafflow, jobs)
    resumed = train(leafflow)
    assert jobs == everything[everything.index("_predict") :]
    assert resumed["candidates"] == undisturbed["candidates"]
    assert checkpoints() == []


def test_other_labels_resume_nothing_and_abandoned_checkpoints_go(leafflow, jobs):
    kill_before_predicting(leafflow, jobs)
    for file in checkpoints()[0].iterdir():
        os.utime(file, (0, 0))
    leafflow.correct({f"scans/{A}/0.jpg": B}).succeeded()
    train(leafflow)
    assert jobs[0] == "_collect"
    assert checkpoints() == []


def test_checkpoints_that_another_run_tidies_away_are_made_again(leafflow, jobs):
    jobs.before["_sum_lane"] = lambda: shutil.rmtree(checkpoints()[0])
    assert train(leafflow)["accuracy"] > 0.8
    assert jobs.count("_scale") == 32


def test_forgetting_an_image_erases_the_checkpoints_that_hold_its_features(leafflow, jobs):
    kill_before_predicting(leafflow, jobs)
    assert checkpoints()
    leafflow("forget", f"scans/{A}/0.jpg").succeeded()
    assert checkpoints() == []


def test_a_checkpoint_can_hold_only_data(tmp_path):
    class Removal:
        def __reduce__(self):
            return os.remove, (str(tmp_path / "precious"),)

    (tmp_path / "precious").touch()
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr("value", pickle.dumps(Removal()))
    with pytest.raises(LostCheckpoint, match=r"job\.zip"):
        Checkpoint(locate(str(tmp_path / "job.zip")), 1)["value"]
    assert (tmp_path / "precious").exists()
