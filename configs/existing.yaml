# A Dask cluster that is already running, such as one from dask-mpi or Kubernetes. Its workers need
# daskclust. For data larger than memory, set `scratch` to a folder or a URL that they all reach.
cluster: existing
address: tcp://127.0.0.1:8786
# scheduler_file: scheduler.json  # instead of the address
# memory: 8GiB                    # for the driver alone
