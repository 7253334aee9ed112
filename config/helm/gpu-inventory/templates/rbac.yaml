{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" . "name" (include "gpu-inventory.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
{{- if and .Values.rbac.create .Values.watchInCluster }}
{{- /* With the namespace, so that releases of one name in two namespaces do not collide. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "gpu-inventory.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" . "name" $name "clusterScoped" true) | nindent 2 }}
rules:
  {{- include "gpu-inventory.rules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" . "name" $name "clusterScoped" true) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gpu-inventory.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- $store := include "gpu-inventory.storeNamespace" . }}
{{- if and .Values.rbac.create $store }}
{{- $name := printf "%s-holds" (include "gpu-inventory.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" . "name" $name "namespace" $store) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [gpu-inventory-holds]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" . "name" $name "namespace" $store) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gpu-inventory.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
