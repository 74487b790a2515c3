apiVersion: v1
kind: Service
metadata: {{- include "holdfast.metadata" (list . "" .Values.service.labels) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "holdfast.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
      protocol: TCP
      appProtocol: https
