"""One supervised task for each context, their freshness, the change feed, and dump files."""
