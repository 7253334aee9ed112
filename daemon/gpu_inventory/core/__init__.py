"""Quantities, records, naming, the ledger and fit. No I/O, no clock, no await."""
