{{- /* `helm test` runs doctor. Without an APIService or the doctor role, there would be nothing that it could examine. */}}
{{- if and .Values.apiService.create .Values.rbac.create }}
{{- $name := print (include "holdfast.fullname" .) "-test" }}
{{- $namespace := include "holdfast.namespace" . }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $account := include "holdfast.metadata" (list . "-test") | fromYaml }}
{{- $binding := include "holdfast.binding" (list . $name "" "ClusterRole" (print (include "holdfast.fullname" .) "-doctor") $name) | fromYaml }}
{{- $_ := set $binding.metadata "annotations" $hook }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- set $account "annotations" $hook | toYaml | nindent 2 }}
---
{{ toYaml $binding }}
---
# The pod stays, for its log.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "holdfast.commandLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec: {{- include "holdfast.commandPod" (list . $name "doctor" "--wait=30s") | nindent 2 }}
{{- end }}
