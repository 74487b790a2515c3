{{- if .Values.state.enabled }}
# holdfast writes the data. Declaring none here is what keeps an upgrade from wiping it.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "holdfast.metadata" (list . "-state") | nindent 2 }}
{{- end }}
