"""Clusters as saved by kubectl."""
