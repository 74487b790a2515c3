{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- $metadata := include "holdfast.metadata" (list . "" .Values.serviceMonitor.additionalLabels) | fromYaml }}
metadata: {{- set $metadata "namespace" (.Values.serviceMonitor.namespace | default $metadata.namespace) | toYaml | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ include "holdfast.namespace" . | quote }}]
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "holdfast.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # The operator gives every target an `endpoint` label, which would displace holdfast's own.
      honorLabels: true
      tlsConfig:
        insecureSkipVerify: true
      {{- $secret := .Values.serviceMonitor.tokenSecret | default dict }}
      {{- if $secret.name }}
      authorization:
        credentials: {name: {{ quote $secret.name }}, key: {{ $secret.key | default "token" | quote }}}
      {{- else if not .Values.metrics.enabled }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- include "holdfast.optional" (pick .Values.serviceMonitor "interval" "scrapeTimeout" "relabelings" "metricRelabelings") | nindent 6 }}
{{- end }}
