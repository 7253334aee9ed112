"""What each node of a context has, who uses it, and what is left. `ledger.py` is the way in."""
