"""From the bytes of a list or a watch to raw objects."""
