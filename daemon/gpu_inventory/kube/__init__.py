"""Credentials, connections, decoders and the list/watch state machine."""
