# One image for the Prefect server, the Dask scheduler, its workers and `leafflow serve`.
# From the repository's root: docker build --file infra/Dockerfile --tag leafflow .
FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/leafflow UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
# For GPUs, and networks other than DINOv2: --build-arg EXTRAS=--extra=deep
ARG EXTRAS=--no-progress
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --locked --no-dev "$EXTRAS" --no-install-project
COPY flows/leafflow flows/leafflow
COPY leafcore leafcore
COPY tasks/leafflow_tasks tasks/leafflow_tasks
RUN uv sync --locked --no-dev "$EXTRAS" --no-editable

FROM python:3.14-slim
RUN useradd --uid 1000 --create-home leafflow && install -d -o leafflow /data
COPY --from=build /opt/leafflow /opt/leafflow
ENV PATH=/opt/leafflow/bin:$PATH \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false
USER 1000
WORKDIR /data
CMD ["leafflow", "--help"]
