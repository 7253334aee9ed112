"""Which nodes take which pods, as kube-scheduler decides it. `search.py` is the way in."""
