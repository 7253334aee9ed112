"""Room that is set aside for jobs that are about to be submitted. `book.py` begins."""
