{{/* holdfast's arguments, as a JSON list: the chart's own, then defaultArgs, then args. Each of these wins over those before it. */}}
{{- define "holdfast.args" -}}
{{- $args := include "holdfast.ownArgs" . | fromJsonArray -}}
{{- range list .Values.defaultArgs .Values.args -}}
{{- $args = include "holdfast.overrideArgs" (list $args (. | default list)) | fromJsonArray -}}
{{- end -}}
{{ toJson $args }}
{{- end }}

{{/*
Joins (list EARLIER LATER) as a JSON list, less each flag of EARLIER that LATER has too. Coming last is not enough to win,
since a flag that takes a list adds up its occurrences.
*/}}
{{- define "holdfast.overrideArgs" -}}
{{- $overridden := list -}}
{{- range last . }}{{ $overridden = append $overridden (include "holdfast.flagName" .) }}{{ end -}}
{{- $kept := list -}}
{{- $flag := "" -}}
{{- range first . -}}
{{- /* An item that is no flag is the value of the one before it. */ -}}
{{- $flag = include "holdfast.flagName" . | default $flag -}}
{{- if not (has $flag (compact $overridden)) }}{{ $kept = append $kept . }}{{ end -}}
{{- end -}}
{{ concat $kept (last .) | toJson }}
{{- end }}

{{/* The flag that an argument names, or nothing. holdfast reads an underscore in a name as a hyphen. */}}
{{- define "holdfast.flagName" -}}
{{ regexFind "^-[^=]+" . | replace "_" "-" }}
{{- end }}

{{/* The arguments that follow from the other values, as a JSON list. */}}
{{- define "holdfast.ownArgs" -}}
{{- /* The delay keeps a terminating pod serving until every kube-apiserver has stopped sending to it. */ -}}
{{- $args := list (print "--secure-port=" (int .Values.containerPort)) "--shutdown-delay-duration=10s" }}
{{- $args = append $args (print "--state-configmap=" (.Values.state.enabled | ternary (print (include "holdfast.fullname" .) "-state") "")) }}
{{- if include "holdfast.tlsSecret" . }}
{{- $args = concat $args (list "--tls-cert-file=/etc/holdfast/tls/tls.crt" "--tls-private-key-file=/etc/holdfast/tls/tls.key") }}
{{- end }}
{{- if .Values.metrics.enabled }}
{{- /* The flag replaces its default, and without those paths the probes would depend on kube-apiserver. */}}
{{- $args = append $args "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics" }}
{{- end }}
{{- if (.Values.customMetrics).enabled }}
{{- $args = append $args "--custom-metrics" }}
{{- end }}
{{- $exporters := .Values.exporters | default dict }}
{{- $flags := dict "kubelet-service-account" (include "holdfast.kubeletAccount" .) "exporter-server-name" $exporters.serverName }}
{{- $flags = merge $flags (dict "windows-exporter-port" (int $exporters.windowsPort) "node-exporter-port" (int $exporters.nodePort)) }}
{{- with include "holdfast.conditionAfter" . }}
{{- $flags = merge $flags (dict "node-condition-after" . "node-condition-lease" (print (include "holdfast.fullname" $) "-node-condition")) }}
{{- end }}
{{- range $prefix, $_ := include "holdfast.authorities" . | fromJson }}
{{- $_ := set $flags (print $prefix "-certificate-authority") (print "/etc/holdfast/" $prefix "-ca/ca.crt") }}
{{- end }}
{{- range $flag, $value := $flags }}
{{- if $value }}{{ $args = append $args (print "--" $flag "=" $value) }}{{ end }}
{{- end }}
{{- toJson $args }}
{{- end }}

{{/* Set if the arguments turn off the check of kubelets' certificates. */}}
{{- define "holdfast.insecureKubelets" -}}
{{- range include "holdfast.args" . | fromJsonArray -}}
{{- if regexMatch "^--kubelet-insecure-tls(=true)?$" . }}yes{{ end -}}
{{- end -}}
{{- end }}
