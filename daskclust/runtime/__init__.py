"""Where and how work runs: settings, the memory budget, Dask tasks, progress and compilation."""
