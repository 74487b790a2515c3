{{- /*
A release neither changes nor deletes an APIService that leads to another server. The one exception is a switch, which
Helm itself refuses without --take-ownership. Renders nothing, and sees nothing under `helm template`.
*/ -}}
{{- $wanted := include "holdfast.apiServices" . | fromJson -}}
{{- $previous := include "holdfast.previousAPIServices" . | splitList " " | compact -}}
{{- $valueThatDrops := dict
  "v1beta1.metrics.k8s.io" "apiService.beside=true"
  "v1.metrics.k8s.io" "apiService.v1=false"
  "v1beta2.custom.metrics.k8s.io" "customMetrics.enabled=false"
  "v1.holdfast-metrics.github.io" "apiService.create=false" -}}
{{- $refusals := list -}}

{{- if or $wanted $previous -}}
{{- range (lookup "apiregistration.k8s.io/v1" "APIService" "" "").items -}}
{{- $name := .metadata.name -}}
{{- $isWanted := hasKey $wanted $name -}}
{{- $isKept := eq (dig "metadata" "annotations" "helm.sh/resource-policy" "" .) "keep" -}}

{{- $refusal := "" -}}
{{- if and (has $name $previous) (or $isWanted (not $isKept)) -}}
{{- $refusal = join "\n" (list
  (printf "It is on this release's list, so the upgrade would %s it. To let go of it safely:" ($isWanted | ternary "overwrite" "delete"))
  (printf "  1. kubectl annotate apiservice %s helm.sh/resource-policy=keep" $name)
  (printf "  2. Upgrade again%s." ($isWanted | ternary (print ", with --set " (get $valueThatDrops $name)) ""))
  (printf "  3. Once that has succeeded: kubectl annotate apiservice %s helm.sh/resource-policy-" $name)) -}}
{{- else if and (eq .spec.group "custom.metrics.k8s.io") (hasKey $wanted "v1beta2.custom.metrics.k8s.io") -}}
{{- $refusal = "The HPA reads only one version of that group, so two servers cannot share it. Set customMetrics.enabled=false." -}}
{{- else if and $isWanted $.Values.apiService.beside -}}
{{- $refusal = printf "apiService.beside takes nothing from another server. Set %s." (get $valueThatDrops $name) -}}
{{- end -}}

{{- if $refusal -}}
{{- with include "holdfast.otherServer" (list $ .) -}}
{{- $refusals = append $refusals (printf "the APIService %s belongs to %s. %s" $name . $refusal) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- with $refusals }}{{ fail (join "\n" .) }}{{ end -}}
