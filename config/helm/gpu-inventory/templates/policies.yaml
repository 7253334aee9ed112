{{- if (.Values.podDisruptionBudget).enabled }}
{{- $budget := .Values.podDisruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- if has (toString $budget.minAvailable) (list "" "<nil>") }}
  maxUnavailable: {{ dig "maxUnavailable" 1 $budget }}
  {{- else }}
  minAvailable: {{ $budget.minAvailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "gpu-inventory.selector" . | nindent 6 }}
{{- end }}
{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gpu-inventory.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- if dig "ingress" true .Values.networkPolicy }}
  ingress:
    - ports: [{port: http}]
      from:
        {{- .Values.networkPolicy.from | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
