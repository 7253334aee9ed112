"""Whether the API server and Kueue would let a workload in, by what we can read of them."""
