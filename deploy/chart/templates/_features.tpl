{{/*
These are empty while a feature is off. Values that the first release lacked are read as (.Values.a).b
here and elsewhere, because `helm upgrade --reuse-values` does not fill in their defaults.
*/}}

{{/* The service account whose tokens kubelets get. */}}
{{- define "holdfast.kubeletAccount" -}}
{{- $declined := eq (toString ((.Values.kubelet).serviceAccount).enabled) "false" -}}
{{- if and .Values.rbac.create .Values.serviceAccount.create (not $declined) }}{{ include "holdfast.fullname" . }}-kubelet{{ end -}}
{{- end }}

{{/* Set if the release has a `helm test`. That runs doctor, which needs roles. */}}
{{- define "holdfast.hasTest" -}}
{{- if and .Values.rbac.create (ne (toString (.Values.test).enabled) "false") }}yes{{ end -}}
{{- end }}

{{/* The delay of the Node condition. */}}
{{- define "holdfast.conditionAfter" -}}
{{- $after := (.Values.nodeCondition).after | default "" | toString -}}
{{- if regexMatch "[1-9]" $after }}{{ $after }}{{ end -}}
{{- end }}

{{/* The authorities that come from ConfigMaps, as JSON, by the prefix of their flag. */}}
{{- define "holdfast.authorities" -}}
{{- $found := dict -}}
{{- range $prefix, $authority := dict "kubelet" (.Values.kubelet).certificateAuthority "exporter" (.Values.exporters).certificateAuthority -}}
{{- if ($authority).configMap }}{{ $_ := set $found $prefix $authority }}{{ end -}}
{{- end -}}
{{ toJson $found }}
{{- end }}
