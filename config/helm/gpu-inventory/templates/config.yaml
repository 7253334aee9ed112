apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" .) | nindent 2 }}
data:
  config.yaml: |
    {{- include "gpu-inventory.config" . | nindent 4 }}
{{- $generated := list }}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $generated = append $generated (include "gpu-inventory.tokenSecret" .) }}
{{- end }}
{{- if and (include "gpu-inventory.holdSecret" .) (not (.Values.holds).existingSecret) }}
{{- $generated = append $generated (include "gpu-inventory.holdSecret" .) }}
{{- end }}
{{- range $generated }}
{{- $old := lookup "v1" "Secret" $.Release.Namespace . }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" $ "name" .) | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $old | quote }}
{{- end }}
{{- with .Values.kubeconfig.content }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" $ "suffix" "-kubeconfig") | nindent 2 }}
data:
  kubeconfig: {{ b64enc . | quote }}
{{- end }}
