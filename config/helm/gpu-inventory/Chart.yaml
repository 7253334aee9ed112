apiVersion: v2
name: gpu-inventory
description: How many GPUs are free across Kubernetes clusters, where, and whether a job fits.
type: application
version: 0.1.0
appVersion: 0.1.0
