# Apply this in each cluster that a daemon elsewhere is to watch.
# docs/deployment.md turns the token into a kubeconfig entry.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-inventory
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-inventory-reader
  namespace: gpu-inventory
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: gpu-inventory-reader
  namespace: gpu-inventory
  annotations:
    kubernetes.io/service-account.name: gpu-inventory-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-inventory-reader
rules:  # Written by `make generated`, from the registry of resources.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: ["resource.k8s.io"]
    resources: [resourceslices, resourceclaims]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-inventory-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-inventory-reader
subjects:
  - kind: ServiceAccount
    name: gpu-inventory-reader
    namespace: gpu-inventory
