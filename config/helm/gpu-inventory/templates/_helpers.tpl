{{- define "gpu-inventory.name" -}}
{{- .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-gpu-inventory" .Release.Name) (contains "gpu-inventory" .Release.Name)) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "gpu-inventory.selector" -}}
app.kubernetes.io/name: gpu-inventory
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Every object's metadata. Takes root, and may take name, suffix, namespace, labels, annotations and clusterScoped. */}}
{{- define "gpu-inventory.metadata" -}}
name: {{ .name | default (printf "%s%s" (include "gpu-inventory.name" .root) (.suffix | default "")) | quote }}
{{- if not .clusterScoped }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
labels:
  {{- include "gpu-inventory.selector" .root | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with mergeOverwrite (deepCopy (.root.Values.commonAnnotations | default dict)) (.annotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "gpu-inventory.serviceAccount" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
{{- fail "serviceAccount.name: name the existing account, or set serviceAccount.create" }}
{{- end }}
{{- .Values.serviceAccount.name | default (include "gpu-inventory.name" .) -}}
{{- end }}

{{- define "gpu-inventory.tokenSecret" -}}
{{- .Values.auth.existingSecret | default (printf "%s-token" (include "gpu-inventory.name" .)) -}}
{{- end }}

{{/* Empty without holds. Values that an earlier release stored lack the newer keys, hence the parentheses. */}}
{{- define "gpu-inventory.holdSecret" -}}
{{- if (.Values.holds).enabled }}
{{- .Values.holds.existingSecret | default (printf "%s-hold-token" (include "gpu-inventory.name" .)) -}}
{{- end }}
{{- end }}

{{/* The namespace of this cluster where the holds are stored, or empty. */}}
{{- define "gpu-inventory.storeNamespace" -}}
{{- $given := ((.Values.config).holds).store }}
{{- if $given }}
{{- ternary $given.namespace "" (eq $given.context .Values.inClusterName) }}
{{- else if and (or (include "gpu-inventory.holdSecret" .) .Values.auth.teams) (gt (int .Values.replicaCount) 1) }}
{{- .Release.Namespace }}
{{- end }}
{{- end }}

{{/* Empty when there is no kubeconfig. */}}
{{- define "gpu-inventory.kubeconfigSecret" -}}
{{- if and .Values.kubeconfig.content .Values.kubeconfig.existingSecret }}
{{- fail "kubeconfig: give existingSecret or content, not both" }}
{{- else if .Values.kubeconfig.content }}
{{- include "gpu-inventory.name" . }}-kubeconfig
{{- else if .Values.kubeconfig.existingSecret }}
{{- .Values.kubeconfig.existingSecret }}
{{- else if not .Values.watchInCluster }}
{{- fail "kubeconfig: with watchInCluster false there is nothing to watch; give existingSecret or content" }}
{{- end }}
{{- end }}

{{- define "gpu-inventory.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- $_ := set $config "listen" ":19400" }}
{{- $_ = set $config "in_cluster_name" .Values.inClusterName }}
{{- $_ = set $config "auth" (ternary (dict "token_file" "/etc/gpu-inventory/auth/token") (dict "allow_anonymous" true) .Values.auth.enabled) }}
{{- if include "gpu-inventory.holdSecret" . }}
{{- $_ = set $config.auth "hold_token_file" "/etc/gpu-inventory/holds/token" }}
{{- end }}
{{- range .Values.auth.teams }}
{{- if not $.Values.auth.enabled }}
{{- fail "auth.teams: without auth.enabled a team could see everything; turn it on" }}
{{- end }}
{{- $team := dict "name" .name "namespaces" .namespaces "token_file" (printf "/etc/gpu-inventory/teams/%s/token" .name) }}
{{- if hasKey . "maxHeld" }}
{{- $_ = set $team "max_held" (int .maxHeld) }}
{{- end }}
{{- $_ = set $config.auth "teams" (append ($config.auth.teams | default list) $team) }}
{{- end }}
{{- with include "gpu-inventory.storeNamespace" . }}
{{- $_ = set $config "holds" (set ($config.holds | default dict) "store" (dict "context" $.Values.inClusterName "namespace" .)) }}
{{- if not $.Values.watchInCluster }}
{{- /* The account is mounted for the store alone. */}}
{{- $_ = set $config "exclude_contexts" (append ($config.exclude_contexts | default list) $.Values.inClusterName) }}
{{- end }}
{{- end }}
{{- if include "gpu-inventory.kubeconfigSecret" . }}
{{- $_ = set $config "kubeconfig" "/etc/gpu-inventory/clusters/kubeconfig" }}
{{- end }}
{{- toYaml $config }}
{{- end }}
