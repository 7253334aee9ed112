"""What autoscalers are configured to add. Nothing here knows whether a cloud has stock."""
