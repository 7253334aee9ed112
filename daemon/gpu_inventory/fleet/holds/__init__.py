"""Makes and ends holds for callers, and shares them with other replicas."""
