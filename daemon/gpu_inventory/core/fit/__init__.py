"""Where a workload fits in one context: a pure function of its ledger. `answer.py` begins."""
