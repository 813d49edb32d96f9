"""The Prefect server: starting one, logging in, schedules, and the runs that died with it."""
