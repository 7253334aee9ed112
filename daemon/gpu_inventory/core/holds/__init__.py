"""Room set aside for jobs that are about to be submitted. `registry.py` is the way in."""
