"""Routes, access control, metrics, the event stream and the static page."""
