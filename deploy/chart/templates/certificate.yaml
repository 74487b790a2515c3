{{- if eq .Values.tls.type "cert-manager" }}
{{- $settings := .Values.tls.certManager }}
{{- $issuer := pick $settings.existingIssuer "kind" "name" }}
{{- if not $settings.existingIssuer.enabled }}
{{- $issuer = dict "kind" "Issuer" "name" (include "holdfast.fullname" .) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "holdfast.metadata" (list . "" $settings.labels) | nindent 2 }}
  {{- with $settings.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  secretName: {{ include "holdfast.tlsSecret" . }}
  commonName: {{ include "holdfast.fullname" . }}
  dnsNames: {{ include "holdfast.dnsNames" . }}
  issuerRef: {{- toYaml $issuer | nindent 4 }}
  {{- include "holdfast.optional" (pick $settings "duration" "renewBefore") | nindent 2 }}
{{- end }}
