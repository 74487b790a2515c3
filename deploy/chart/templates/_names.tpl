{{- define "holdfast.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The name of the Deployment and the Service, and the prefix of all other names. */}}
{{- define "holdfast.fullname" -}}
{{- $name := include "holdfast.name" . -}}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "holdfast.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "holdfast.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "holdfast.fullname" .) "default") }}
{{- end }}

{{- define "holdfast.selector" -}}
app.kubernetes.io/name: {{ include "holdfast.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
An object's labels, from (list $ EXTRA...). Of two values for a key the earlier wins, and the selector's
come first, so no value can detach the pods from their Service. Helm adds managed-by when it installs;
leaving it out here keeps the plain manifests true.
*/}}
{{- define "holdfast.labels" -}}
{{- $root := first . -}}
{{- $labels := include "holdfast.selector" $root | fromYaml -}}
{{- range append (rest .) $root.Values.commonLabels -}}
{{- $labels = merge $labels (. | default dict) -}}
{{- end -}}
{{ toYaml $labels }}
{{- end }}

{{/* The name, namespace and labels of an object in holdfast's namespace, from (list $ SUFFIX EXTRA_LABELS...). */}}
{{- define "holdfast.metadata" -}}
{{- $root := first . -}}
name: {{ include "holdfast.fullname" $root }}{{ index . 1 }}
namespace: {{ include "holdfast.namespace" $root | quote }}
labels: {{- include "holdfast.labels" (prepend (slice . 2) $root) | nindent 2 }}
{{- end }}

{{/* Those entries of a dict that have a value, as YAML. Zero is a value. */}}
{{- define "holdfast.optional" -}}
{{- $set := dict -}}
{{- range $key, $value := . -}}
{{- if or $value (eq (toString $value) "0") }}{{ $_ := set $set $key $value }}{{ end -}}
{{- end -}}
{{- with $set }}{{ toYaml . }}{{ end -}}
{{- end }}
