"""Values and helpers that know nothing of accelerators, ledgers or fits."""
