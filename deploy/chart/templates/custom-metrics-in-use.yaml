{{- /* An HPA never scales down while one of its metrics fails. So the custom metrics do not go away while an HPA names one. */ -}}
{{- $api := "v1beta2.custom.metrics.k8s.io" -}}

{{- if and (has $api (include "holdfast.previousAPIServices" . | splitList " ")) (not (hasKey (include "holdfast.apiServices" . | fromJson) $api)) -}}
{{- $users := list -}}
{{- range $hpa := (lookup "autoscaling/v2" "HorizontalPodAutoscaler" "" "").items -}}
{{- range $hpa.spec.metrics -}}
{{- if hasPrefix "holdfast_" (dig "pods" "metric" "name" "" .) -}}
{{- $users = append $users (print $hpa.metadata.namespace "/" $hpa.metadata.name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- with uniq $users -}}
{{- fail (printf "these HPAs use holdfast's custom metrics, and would never scale down without them: %s. Take the metrics out first: `holdfast doctor --hpa-yaml=remove` prints the YAML." (join ", " .)) -}}
{{- end -}}
{{- end -}}

{{- /* An uninstall renders nothing, so there a Job has to look. It runs first, so that a refusal changes nothing. */ -}}
{{- if and (.Values.customMetrics).enabled .Values.rbac.create }}
{{- $account := print (include "holdfast.fullname" .) "-uninstall" }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "holdfast.metadata" (list . "-uninstall") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $account }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
---
{{ include "holdfast.binding" (list . $account "" "ClusterRole" $account $account) }}
---
{{ include "holdfast.uninstallJob" (list . (dict "suffix" "hpas" "order" 0 "retries" 0) $account "doctor" "--hpa-yaml=remove") }}
{{- end }}
