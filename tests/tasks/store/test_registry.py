from concurrent.futures import ThreadPoolExecutor

import pytest

from leafcore.errors import InputError, ModelError
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace


@pytest.fixture(params=["disk", "s3"])
def registry(request, tmp_path):
    return Registry(
        Workspace.create(request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path))
    )


def publish(registry, content=b"weights", name="leaf"):
    return registry.publish(name, lambda number: {"file": content})


def test_publishers_at_once_each_get_their_own_version(registry):
    contents = [b"publisher %d" % index for index in range(6)]
    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(lambda content: publish(registry, content), contents))
    assert sorted(version.number for version in versions) == [1, 2, 3, 4, 5, 6]
    assert [version.files()["file"] for version in versions] == contents


def test_a_half_written_version_is_never_visible_and_its_number_is_not_reused(registry):
    def interrupted(number):
        raise KeyboardInterrupt

    publish(registry)
    with pytest.raises(KeyboardInterrupt):
        registry.publish("leaf", interrupted)
    assert registry.resolve("leaf@latest").number == 1
    with pytest.raises(InputError, match="there is no leaf@2"):
        registry.resolve("leaf@2")
    assert publish(registry).number == 3


def test_rollback_walks_back_through_what_was_in_production(registry):
    first, _, third, fourth = (publish(registry) for _ in range(4))
    for version in (first, third, fourth):
        registry.promote(version, "test")
    assert [registry.rollback("leaf"), registry.rollback("leaf")] == [third, first]
    assert (registry.resolve(None), registry.resolve("latest")) == (first, fourth)
    with pytest.raises(ModelError, match="no earlier production version"):
        registry.rollback("leaf")


def test_a_promotion_decided_against_an_outdated_production_does_not_happen(registry):
    first, second = publish(registry), publish(registry)
    moves = registry.moves("leaf")
    assert registry.promote_after(moves, first, "test")
    assert not registry.promote_after(moves, second, "test")
    assert registry.production("leaf") == first


def test_a_model_must_be_named_only_when_it_is_ambiguous(tmp_path):
    registry = Registry(Workspace.create(str(tmp_path)))
    publish(registry, name="leafflow-demo")
    assert registry.resolve("latest").name == "leafflow-demo"
    publish(registry, name="sheet")
    assert registry.resolve("1").name == "sheet"
    publish(registry, name="sandalwood")
    with pytest.raises(InputError, match="name one of sandalwood, sheet"):
        registry.resolve("latest")
