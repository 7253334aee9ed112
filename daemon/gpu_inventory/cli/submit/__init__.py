"""Gets a job running: holds its room, tries it with the caller's kubectl, and creates it."""
