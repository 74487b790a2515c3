{{/*
The APIServices that the values ask for, as JSON, by name.

The own group ranks below metrics.k8s.io, so that a plain `kubectl get nodemetrics` means what it did.
v1 has the usual rank of v1beta1, which makes it the preferred version, and so the one that kubectl top takes.
The custom metrics rank last in their group, so that the HPA turns to any adapter that comes later.
*/}}
{{- define "holdfast.apiServices" -}}
{{- $api := .Values.apiService -}}
{{- $wanted := dict -}}
{{- if $api.beside -}}
{{- $_ := set $wanted "v1.holdfast-metrics.github.io" (dict "groupPriorityMinimum" 10 "versionPriority" 100) -}}
{{- else -}}
{{- $_ := set $wanted "v1beta1.metrics.k8s.io" (dict "groupPriorityMinimum" 100 "versionPriority" 100) -}}
{{- end -}}
{{- if $api.v1 -}}
{{- $_ := set $wanted "v1.metrics.k8s.io" (dict "groupPriorityMinimum" 100 "versionPriority" 100) -}}
{{- end -}}
{{- if (.Values.customMetrics).enabled -}}
{{- $_ := set $wanted "v1beta2.custom.metrics.k8s.io" (dict "groupPriorityMinimum" 100 "versionPriority" 1) -}}
{{- end -}}
{{ $api.create | ternary $wanted dict | toJson }}
{{- end }}

{{/*
The names of the APIServices in the revision that is being upgraded, with spaces between them. Helm overwrites or deletes
each, whoever has it by now. A template cannot read that revision, so service.yaml keeps the list in an annotation.
*/}}
{{- define "holdfast.previousAPIServices" -}}
{{- if .Release.IsUpgrade -}}
{{- with lookup "v1" "Service" (include "holdfast.namespace" .) (include "holdfast.fullname" .) -}}
{{- $record := .metadata.annotations | default dict -}}
{{- if and (hasKey $record "holdfast/apiservices-before") (include "holdfast.lastRevisionFailed" $) -}}
{{ get $record "holdfast/apiservices-before" }}
{{- else if hasKey $record "holdfast/apiservices" -}}
{{ get $record "holdfast/apiservices" }}
{{- else if or $.Values.apiService.create $.Values.rbac.create -}}
{{- /* 0.2.0 and earlier kept no list, so assume the most. A release with nothing cluster-wide may not be allowed to look. */ -}}
{{ lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.holdfast-metrics.github.io" | empty | ternary "v1.metrics.k8s.io v1beta1.metrics.k8s.io" "v1.holdfast-metrics.github.io" }}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Set after a failed upgrade. Helm then starts again from the revision before it. */}}
{{- define "holdfast.lastRevisionFailed" -}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (print "sh.helm.release.v1." .Release.Name ".v" (sub .Release.Revision 1)) -}}
{{- if eq (dig "metadata" "labels" "status" "" $stored) "failed" }}yes{{ end -}}
{{- end }}

{{/* Who serves an APIService, from (list $ APISERVICE). Empty if this release does, even under an earlier name. */}}
{{- define "holdfast.otherServer" -}}
{{- $root := first . -}}
{{- with (last .).spec.service -}}
{{- $marks := lookup "v1" "Service" .namespace .name | dig "metadata" "annotations" dict -}}
{{- $hasOurName := and (eq .namespace (include "holdfast.namespace" $root)) (eq .name (include "holdfast.fullname" $root)) -}}
{{- $isInRelease := and (eq (get $marks "meta.helm.sh/release-namespace") $root.Release.Namespace) (eq (get $marks "meta.helm.sh/release-name") $root.Release.Name) -}}
{{- if not (or $hasOurName $isInRelease) }}the Service {{ .namespace }}/{{ .name }}{{ end -}}
{{- else -}}
kube-apiserver
{{- end -}}
{{- end }}
