"""One daemon that answers for others, its members, from their answers alone."""
