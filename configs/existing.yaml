# A Dask cluster that is already running. Its workers need daskclust, and must see the input,
# the output and the scratch folder under the same paths as the driver.
cluster: existing
address: tcp://127.0.0.1:8786
# memory: 8GiB  # for the driver alone
