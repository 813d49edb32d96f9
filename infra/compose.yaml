# Prefect on PostgreSQL, Dask, S3 and `leafflow serve` with the curator's desk. docs/operations.md says how to start it.
# local_stack.py runs these same commands without containers. Only 127.0.0.1 gets published ports.
name: leafflow

x-leafflow: &leafflow
  image: leafflow
  pull_policy: never
  init: true
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: leafflow
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in infra/.env}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-images: &images
  type: bind
  source: ${IMAGES:?set it in infra/.env}
  target: /images
  read_only: true

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -h, 0.0.0.0, -p, "5432"]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432"]
      interval: 5s
      start_period: 1m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: []
    # Only the S3 port asks for a password, so the others stay inside the container.
    command:
      - weed
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  bucket:
    <<: *leafflow
    restart: on-failure
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('leafflow', exist_ok=True)"]
    environment: *s3-client
    depends_on: [s3]

  prefect:
    <<: *leafflow
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_HOME: /data
      PREFECT_SERVER_API_AUTH_STRING: &login leafflow:${PREFECT_PASSWORD:?set it in infra/.env}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/ui
      # A lease that is held in memory dies with the server, and its slot is then never freed.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_PORT: "5432"
      PREFECT_SERVER_DATABASE_NAME: postgres
      PREFECT_SERVER_DATABASE_USER: postgres
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:4200:4200"]
    volumes: [prefect:/data]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4200))"]
      interval: 5s
      start_period: 3m

  scheduler:
    <<: *leafflow
    # Whoever reaches 8786 can run code on the workers, so it is not published.
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --dashboard-address, "0.0.0.0:8787"]
    ports: ["127.0.0.1:8787:8787"]

  worker:
    <<: *leafflow
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nworkers=${WORKERS:-2}
      - --nthreads=1
      # Dask would pause a worker near its share of memory, and a paused worker never finishes.
      - --memory-limit=0
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    environment:
      <<: *s3-client
      DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED: "False"
    volumes: [*images]
    depends_on: [scheduler]

  serve:
    <<: *leafflow
    command: [leafflow, serve, --ui-host, 0.0.0.0, --ui-port, "4300"]
    environment:
      <<: *s3-client
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *login
      PREFECT_UI_URL: http://127.0.0.1:4200
      DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:8787/status
      LEAFFLOW_SCHEDULER: tcp://scheduler:8786
      LEAFFLOW_WORKSPACE: s3://leafflow/workspace
      LEAFFLOW_UI_URL: http://127.0.0.1:4300
      # Without one, the desk makes one up and prints it in this service's log.
      LEAFFLOW_UI_TOKEN: ${UI_TOKEN:-}
    ports: ["127.0.0.1:4300:4300"]
    volumes: [*images, ./leafflow.toml:/data/leafflow.toml:ro]
    depends_on:
      bucket: {condition: service_completed_successfully}
      prefect: {condition: service_healthy}
      worker: {condition: service_started}

volumes:
  postgres:
  prefect:
  s3:
