"""Queries, manifests and answer bodies, with no HTTP: the routes and the CLI share them."""
