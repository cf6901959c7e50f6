# Worker processes on this machine, on loopback and behind temporary keys.
# The driver and the workers share the memory budget equally.
cluster: processes
# workers: 4
# memory: 8GiB
