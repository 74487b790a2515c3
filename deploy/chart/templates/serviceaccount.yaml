{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "holdfast.serviceAccount" . }}
  namespace: {{ include "holdfast.namespace" . | quote }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- with .Values.serviceAccount.secrets }}
secrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
