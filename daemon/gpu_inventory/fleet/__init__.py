"""One supervised task for each context, their freshness, and the feed of changes."""
