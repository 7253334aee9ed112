"""Reaches services other than Kubernetes: other daemons, NATS and Prometheus."""
