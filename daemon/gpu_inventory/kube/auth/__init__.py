"""Kubeconfigs, and the credentials that they lead to."""
