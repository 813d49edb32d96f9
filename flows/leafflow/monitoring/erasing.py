"""Takes forgotten images out of the Prefect UI."""

from itertools import count
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterType
from prefect.client.schemas.sorting import ArtifactSort

from leafflow.monitoring.artifacts import key_for, text

_PAGE = 50


def delete_artifacts(places: list[dict[str, Any]], sources: list[str]) -> None:
    """Those that name one of the `sources`, and the sheets of masks that show a collection's path."""
    cells = [f"| {text(source)} |" for source in sources]
    masks = [(key_for(f"masks-{place['collection']}"), f"| {text(place['path'])} |") for place in places]
    wanted, doomed = ArtifactFilter(type=ArtifactFilterType(any_=["markdown"])), []
    with get_client(sync_client=True) as client:
        for offset in count(0, _PAGE):
            page = client.read_artifacts(
                artifact_filter=wanted, sort=ArtifactSort.ID_DESC, limit=_PAGE, offset=offset
            )
            if not page:
                break
            for artifact in page:
                pictured = [cell for key, cell in masks if key == artifact.key]
                if any(cell in str(artifact.data) for cell in (*cells, *pictured)):
                    doomed.append(artifact.id)
        for identifier in doomed:
            client.delete_artifact(identifier)
