"""Prefect flows, each a list of its stages, and the command line. Not a public import."""

import os

# Set before the libraries are imported; a user's own choice stands. Prefect calls home by default, and
# Arrow's own allocator is slow to give memory back.
for _name, _value in {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}.items():
    os.environ.setdefault(_name, _value)
