"""Counting and fitting, with no I/O, no clock and no await. `fit.py` shows how the parts combine.

Each package imports only those before it: basics, devices, resources, accounts, whatif, workload,
placement, admission, growth, explain, holds.
"""
