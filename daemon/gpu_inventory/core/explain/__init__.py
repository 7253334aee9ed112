"""What is added to an answer for people to read. Nothing here can change the answer."""
