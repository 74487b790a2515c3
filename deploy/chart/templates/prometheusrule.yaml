{{- if .Values.prometheusRule.enabled }}
{{- $group := first (.Files.Get "alerts.yaml" | fromYaml).groups }}
{{- $disabled := .Values.prometheusRule.disabled | default list }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- if $.Values.prometheusRule.runbookURL }}{{ $_ := set .annotations "runbook_url" (print $.Values.prometheusRule.runbookURL "#" (lower .alert)) }}{{ end }}
{{- if not ($.Values.customMetrics).enabled }}{{ $_ := set . "expr" (regexReplaceAll `(?m)^or .*custom\.metrics.*\n` .expr "") }}{{ end }}
{{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $names) }}
{{- fail (printf "prometheusRule.disabled names %s, which is not one of %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "holdfast.metadata" (list . "" .Values.prometheusRule.additionalLabels) | nindent 2 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
