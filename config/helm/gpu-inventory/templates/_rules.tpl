{{/* Written by `make generated`, from the registry of resources. */}}
{{- define "gpu-inventory.rules" -}}
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [list, watch]
- apiGroups: ["resource.k8s.io"]
  resources: [resourceslices, resourceclaims]
  verbs: [list, watch]
{{- end }}
