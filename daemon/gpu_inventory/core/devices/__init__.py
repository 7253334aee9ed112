"""What a resource name or a label says about an accelerator: its model, and how it is shared."""
