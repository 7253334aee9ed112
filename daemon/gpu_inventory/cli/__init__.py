"""Commands, tables and exit codes. The daemon is imported only by the commands that need it."""
