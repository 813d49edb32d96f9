# Deployments for a work pool whose workers have leafflow installed. docs/operations.md has the commands.
# SOURCE and WORKSPACE are read when you deploy. Give absolute paths or s3:// URLs.
name: leafflow
prefect-version: 3.10.0

# The flows are installed with the package, so no code is fetched.
pull: []

definitions:
  pool: &pool
    name: leafflow
  settings: &settings
    workspace: "{{ $WORKSPACE }}"

deployments:
  # Repeat this one for each collection.
  - name: pool
    entrypoint: leafflow.nightly.nightly
    work_pool: *pool
    schedules:
      - cron: 0 2 * * *
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    parameters:
      intake:
        source: "{{ $SOURCE }}"
      settings: *settings

  - name: pool
    entrypoint: leafflow.train.train
    work_pool: *pool
    parameters:
      settings: *settings

  - name: pool
    entrypoint: leafflow.identify.identify
    work_pool: *pool
    parameters:
      settings: *settings
