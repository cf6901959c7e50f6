# Threads in one process. This is the default, and it opens no socket.
cluster: threads
# workers: 4      # default: one per core
# memory: 8GiB    # default: half of what is free
# scratch: /fast  # default: beside the output folder
