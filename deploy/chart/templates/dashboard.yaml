{{- if (.Values.dashboard).enabled }}
{{- $dashboard := .Values.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "holdfast.fullname" . }}-dashboard
  namespace: {{ $dashboard.namespace | default (include "holdfast.namespace" .) | quote }}
  labels: {{- include "holdfast.labels" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
  {{- include "holdfast.optional" (pick $dashboard "annotations") | nindent 2 }}
data:
  holdfast.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
