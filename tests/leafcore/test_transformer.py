import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import leafcore
from leafcore.descriptors.chords import Chords
from leafcore.errors import ImageError
from tests.support.leaves import A, leaf, put


def threads():
    return cv2.getNumThreads(), max(
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    )


def test_jobs_give_the_same_rows_in_order_from_any_folder(tmp_path, monkeypatch):
    for folder in ("first", "second"):
        seeds = range(len(folder), len(folder) + 5)
        put(tmp_path / folder / "note.txt", b"")
        monkeypatch.chdir(tmp_path / folder)
        images = [put(f"{number}.jpg", leaf(A, seed)) for number, seed in enumerate(seeds)]
        alone, shared = (leafcore.LeafFeatures(n_jobs=jobs).transform(images) for jobs in (None, 2))
        np.testing.assert_array_equal(shared, alone)


def test_a_job_names_a_bad_image_by_its_place_in_the_whole_list():
    with pytest.raises(ImageError, match=r"^image 3: the file is empty"):
        leafcore.LeafFeatures(n_jobs=2).transform([leaf(A, 0)] * 3 + [b""])


def test_thread_pools_are_held_to_one_and_given_back(monkeypatch, request):
    during, describe, usual = [], Chords.describe, cv2.getNumThreads()
    monkeypatch.setattr(
        Chords, "describe", lambda *given: during.append(cv2.getNumThreads()) or describe(*given)
    )
    request.addfinalizer(lambda: cv2.setNumThreads(usual))
    cv2.setNumThreads(2)
    with threadpool_limits(2):
        before = threads()
        leafcore.LeafFeatures().transform([leaf(A, 0)])
        assert (during, threads()) == ([1], before)
