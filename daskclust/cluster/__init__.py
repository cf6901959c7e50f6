"""Where work runs: threads, local processes, an existing scheduler, or a batch system."""
