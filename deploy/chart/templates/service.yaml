{{- /* checks-ownership.yaml reads these lists at the next upgrade. */}}
{{- $apiServices := include "holdfast.apiServices" . | fromJson | keys | sortAlpha | join " " }}
{{- $previous := include "holdfast.previousAPIServices" . }}
{{- $record := dict "holdfast/apiservices" $apiServices }}
{{- if and .Release.IsUpgrade (ne $previous $apiServices) }}{{ $_ := set $record "holdfast/apiservices-before" $previous }}{{ end -}}
apiVersion: v1
kind: Service
metadata: {{- include "holdfast.metadata" (list . "" .Values.service.labels) | nindent 2 }}
  annotations: {{- mergeOverwrite (deepCopy (.Values.service.annotations | default dict)) $record | toYaml | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "holdfast.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
      protocol: TCP
      appProtocol: https
