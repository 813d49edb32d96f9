"""Runs one leafflow command on Dask workers that SLURM starts. It needs `pip install dask-jobqueue`.

The nodes must see this Python environment, the current folder, the source and the workspace.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster

from leafflow_tasks.cluster.tls import ClusterSecurity


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interface", required=True, help="the network to the nodes, such as ib0")
    parser.add_argument("--queue", help="the partition")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--cores", type=int, default=16, help="for each job")
    parser.add_argument("--walltime", default="04:00:00")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what follows `leafflow`")
    options = parser.parse_args()
    with SLURMCluster(
        n_workers=options.jobs * options.cores,
        cores=options.cores,
        processes=options.cores,
        memory=f"{2 * options.cores}GiB",
        queue=options.queue,
        walltime=options.walltime,
        interface=options.interface,
        # Dask would pause a worker near its share of memory, and a paused worker never finishes.
        worker_extra_args=["--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        job_script_prologue=["export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False"],
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        # Other users share this network, and could run code on the workers if there were no TLS.
        security=ClusterSecurity.temporary(),
        shared_temp_directory=".",
    ) as cluster:
        keys = cluster.security.get_tls_config_for_role("client")
        environment = {
            # A job may wait in the queue for hours.
            "LEAFFLOW_PATIENCE": "86400",
            **os.environ,
            "LEAFFLOW_SCHEDULER": cluster.scheduler_address,
            "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": keys["ca_file"],
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": keys["cert"],
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": keys["key"],
        }
        return subprocess.call(
            [Path(sys.executable).with_name("leafflow"), *options.command], env=environment
        )


if __name__ == "__main__":
    sys.exit(main())
