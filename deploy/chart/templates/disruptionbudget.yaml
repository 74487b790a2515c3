{{- if .Values.podDisruptionBudget.enabled }}
{{- $spec := include "holdfast.optional" (omit .Values.podDisruptionBudget "enabled") | fromYaml }}
{{- if and (hasKey $spec "minAvailable") (hasKey $spec "maxUnavailable") }}
{{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}
{{- else if not (or (hasKey $spec "minAvailable") (hasKey $spec "maxUnavailable")) }}
{{- $_ := set $spec "maxUnavailable" 1 }}
{{- end }}
{{- /* Kubernetes takes a string only as a percentage. */}}
{{- range $key, $value := $spec }}
{{- if regexMatch "^[0-9]+$" (toString $value) }}{{ $_ := set $spec $key (int $value) }}{{ end }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
  selector:
    matchLabels: {{- include "holdfast.selector" . | nindent 6 }}
{{- end }}
