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
