"""One node's accounts: what it has, who holds it, and what is left."""
