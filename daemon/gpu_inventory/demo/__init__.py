"""A simulated fleet behind a server that speaks list/watch. Also the tests' fake cluster."""
