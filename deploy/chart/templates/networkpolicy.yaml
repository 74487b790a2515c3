{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $exporters := .Values.exporters | default dict }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "holdfast.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: {{ int .Values.containerPort }}}]
      {{- include "holdfast.optional" (pick $policy "from") | nindent 6 }}
  egress:
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        {{- range concat ($policy.egressPorts | default (list 443 6443 10250)) (list $exporters.windowsPort $exporters.nodePort) }}
        {{- with int . }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
        {{- end }}
{{- end }}
