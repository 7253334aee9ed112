{{- $kubeconfig := include "gpu-inventory.kubeconfigSecret" . }}
{{- $holdSecret := include "gpu-inventory.holdSecret" . }}
{{- $remoteSecrets := include "gpu-inventory.remoteSecrets" . | trim }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpu-inventory.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "gpu-inventory.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gpu-inventory.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "gpu-inventory.config" . | sha256sum | quote }}
        {{- with mergeOverwrite (deepCopy (.Values.commonAnnotations | default dict)) (.Values.podAnnotations | default dict) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "gpu-inventory.serviceAccount" . | quote }}
      automountServiceAccountToken: {{ or .Values.watchInCluster (ne (include "gpu-inventory.storeNamespace" .) "") }}
      # A Service named gpu-inventory would set variables that look like ours.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "initContainers" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $own := dict "labelSelector" (dict "matchLabels" (include "gpu-inventory.selector" $ | fromYaml)) }}
        {{- range . }}
        {{- list (ternary . (merge (deepCopy .) $own) (hasKey . "labelSelector")) | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: gpu-inventory
          {{- if .Values.image.digest }}
          image: "{{ .Values.image.repository }}@{{ .Values.image.digest }}"
          {{- else }}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/gpu-inventory/config/config.yaml
            - --log-format=json
            - --log-level={{ .Values.logLevel }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 19400}
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/gpu-inventory/config, readOnly: true}
            # The image's HOME, where exec plugins cache.
            - {name: home, mountPath: /tmp}
            {{- if .Values.auth.enabled }}
            - {name: auth, mountPath: /etc/gpu-inventory/auth, readOnly: true}
            {{- end }}
            {{- if $holdSecret }}
            - {name: holds, mountPath: /etc/gpu-inventory/holds, readOnly: true}
            {{- end }}
            {{- range .Values.auth.teams }}
            - {name: team-{{ .name }}, mountPath: /etc/gpu-inventory/teams/{{ .name }}, readOnly: true}
            {{- end }}
            {{- if $kubeconfig }}
            - {name: clusters, mountPath: /etc/gpu-inventory/clusters, readOnly: true}
            {{- end }}
            {{- if $remoteSecrets }}
            - {name: remote, mountPath: /etc/gpu-inventory/remote, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "gpu-inventory.name" . | quote }}}
        - name: home
          emptyDir: {sizeLimit: 64Mi}
        {{- if .Values.auth.enabled }}
        - name: auth
          secret: {secretName: {{ include "gpu-inventory.tokenSecret" . | quote }}}
        {{- end }}
        {{- if $holdSecret }}
        - name: holds
          secret: {secretName: {{ $holdSecret | quote }}}
        {{- end }}
        {{- range .Values.auth.teams }}
        - name: team-{{ .name }}
          # One team's missing Secret must not keep the daemon from the others.
          secret: {secretName: {{ .existingSecret | quote }}, optional: true}
        {{- end }}
        {{- if $kubeconfig }}
        - name: clusters
          secret: {secretName: {{ $kubeconfig | quote }}}
        {{- end }}
        {{- with $remoteSecrets }}
        - name: remote
          projected:
            sources:
              {{- . | nindent 14 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
