"""What happens to a pod between its manifest and the scheduler, one step to a file."""
