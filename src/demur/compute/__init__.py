"""Where work runs: cores, threads, batches, worker processes, a cluster, a GPU."""
