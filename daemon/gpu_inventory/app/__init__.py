"""Wiring: start, stop, signals, logs, systemd notification, reload and check."""
