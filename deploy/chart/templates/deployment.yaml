{{- $tlsSecret := include "holdfast.tlsSecret" . }}
{{- $selector := include "holdfast.selector" . | fromYaml }}

{{- /* The delay keeps a terminating pod serving until every kube-apiserver has stopped sending to it. */}}
{{- $args := list (print "--secure-port=" (int .Values.containerPort)) "--shutdown-delay-duration=10s" }}
{{- $args = append $args (print "--state-configmap=" (.Values.state.enabled | ternary (print (include "holdfast.fullname" .) "-state") "")) }}
{{- if $tlsSecret }}
{{- $args = concat $args (list "--tls-cert-file=/etc/holdfast/tls/tls.crt" "--tls-private-key-file=/etc/holdfast/tls/tls.key") }}
{{- end }}
{{- if .Values.metrics.enabled }}
{{- /* The flag replaces its default, and without those paths the probes would depend on kube-apiserver. */}}
{{- $args = append $args "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics" }}
{{- end }}
{{- if (.Values.customMetrics).enabled }}
{{- $args = append $args "--custom-metrics" }}
{{- end }}
{{- $authorities := include "holdfast.authorities" . | fromJson }}
{{- $exporters := .Values.exporters | default dict }}
{{- $flags := dict "kubelet-service-account" (include "holdfast.kubeletAccount" .) "exporter-server-name" $exporters.serverName }}
{{- $flags = merge $flags (dict "windows-exporter-port" (int $exporters.windowsPort) "node-exporter-port" (int $exporters.nodePort)) }}
{{- with include "holdfast.conditionAfter" . }}
{{- $flags = merge $flags (dict "node-condition-after" . "node-condition-lease" (print (include "holdfast.fullname" $) "-node-condition")) }}
{{- end }}
{{- range $prefix, $_ := $authorities }}
{{- $_ := set $flags (print $prefix "-certificate-authority") (print "/etc/holdfast/" $prefix "-ca/ca.crt") }}
{{- end }}
{{- range $flag, $value := $flags }}
{{- if $value }}{{ $args = append $args (print "--" $flag "=" $value) }}{{ end }}
{{- end }}
{{- $args = concat $args (.Values.defaultArgs | default list) (.Values.args | default list) }}

{{- $pod := pick .Values "imagePullSecrets" "priorityClassName" "schedulerName" "nodeSelector" "tolerations" "affinity" "dnsConfig" }}
{{- $spread := list }}
{{- range .Values.topologySpreadConstraints }}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $selector))) }}
{{- end }}
{{- $pod = merge $pod (dict "topologySpreadConstraints" $spread "securityContext" .Values.podSecurityContext "hostNetwork" .Values.hostNetwork.enabled) -}}

apiVersion: apps/v1
kind: Deployment
metadata: {{- include "holdfast.metadata" (list . "") | nindent 2 }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- range $field, $count := include "holdfast.optional" (pick .Values "replicas" "revisionHistoryLimit") | fromYaml }}
  {{ $field }}: {{ int $count }}
  {{- end }}
  strategy:
    {{- with .Values.updateStrategy }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "holdfast.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "holdfast.serviceAccount" . }}
      {{- include "holdfast.optional" $pod | nindent 6 }}
      {{- if kindIs "bool" .Values.hostUsers }}
      hostUsers: {{ .Values.hostUsers }}
      {{- end }}
      containers:
        - name: holdfast
          image: {{ include "holdfast.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: {{- toYaml $args | nindent 12 }}
          ports:
            - name: https
              containerPort: {{ .Values.containerPort }}
              protocol: TCP
          {{- /* A refused flag then shows in `kubectl describe`, with no need for logs. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "holdfast.optional" (pick .Values "env" "resources" "livenessProbe" "readinessProbe" "securityContext") | nindent 10 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $tlsSecret }}
            - name: serving-certificate
              mountPath: /etc/holdfast/tls
              readOnly: true
            {{- end }}
            {{- range $prefix, $_ := $authorities }}
            - name: {{ $prefix }}-ca
              mountPath: /etc/holdfast/{{ $prefix }}-ca
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          {{- .Values.tmpVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- if $tlsSecret }}
        - name: serving-certificate
          secret:
            secretName: {{ $tlsSecret }}
        {{- end }}
        {{- range $prefix, $authority := $authorities }}
        - name: {{ $prefix }}-ca
          configMap:
            name: {{ $authority.configMap | quote }}
            items: [{key: {{ $authority.key | default "ca.crt" | quote }}, path: ca.crt}]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
