# Worker processes on this machine, listening on loopback only.
# The driver and the workers share the memory budget equally.
cluster: processes
# workers: 4
# memory: 8GiB
