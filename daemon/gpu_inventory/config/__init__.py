"""YAML to frozen, validated settings."""
