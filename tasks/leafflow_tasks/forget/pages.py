"""Takes images out of the workspace's reports."""

import re

from markupsafe import escape

from leafcore.errors import InputError
from leafflow_tasks.forget.traces import Traces
from leafflow_tasks.labels.review_table import check_replaceable
from leafflow_tasks.store.workspace import Workspace

# As `picture` and `case` of the templates write them.
_FIGURE = re.compile(r'<figure title="([^"]*)">.*?</figure>', re.DOTALL)
_CASE = re.compile(r'<section class="case">\s*<figure title="([^"]*)">.*?</section>', re.DOTALL)
_IN_ITS_PLACE = '<figure><div class="absent">forgotten</div></figure>'


def erase_from_reports(workspace: Workspace, traces: Traces) -> list[str]:
    """Returns the review tables that still name one of them, as they hold a curator's unstored work."""
    sources, kept = {str(escape(source)) for source in traces.sources}, []
    for name in (reports := workspace.root / "reports").children():
        file = reports / name
        if name.endswith(".html"):
            page = file.read().decode()
            if (cleaned := _without(page, sources)) != page:
                file.write(cleaned.encode())
        elif name.startswith("review-") and name.endswith(".csv"):
            if set(re.findall(rb"[0-9a-f]{64}", file.read())).isdisjoint(map(str.encode, traces.hashes)):
                continue
            try:
                check_replaceable(workspace, file)
            except InputError:
                kept.append(file.uri)
            else:
                file.remove()
    return kept


def _without(page: str, sources: set[str]) -> str:
    page = _CASE.sub(lambda case: "" if case[1] in sources else case[0], page)
    page = _FIGURE.sub(lambda figure: _IN_ITS_PLACE if figure[1] in sources else figure[0], page)
    for source in sources:
        page = page.replace(source, "(forgotten)")
    return page
