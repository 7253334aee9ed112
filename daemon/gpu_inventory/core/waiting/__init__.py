"""The jobs that wait: for what, behind whom, until when, and whether they can ever start."""
