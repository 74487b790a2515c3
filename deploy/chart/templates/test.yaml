{{- if include "holdfast.hasTest" . }}
{{- $name := include "holdfast.fullname" . }}
{{- $account := print $name "-helm-test" }}
# The account and its binding are no hooks, because `helm test --logs` takes every hook for a pod (helm#32129).
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "holdfast.metadata" (list . "-helm-test") | nindent 2 }}
---
{{ include "holdfast.binding" (list . $account "" "ClusterRole" (print $name "-doctor") $account) }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ include "holdfast.namespace" . | quote }}
  labels: {{- include "holdfast.commandLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    {{- /* No uninstall removes a hook. But an older Helm would delete the pod before it read the log (helm#31579). */}}
    {{- if semverCompare ">=4.1.0-0" .Capabilities.HelmVersion.Version }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    {{- end }}
spec: {{- include "holdfast.commandPod" (list . $account "doctor" "--wait=30s" "--skip-workloads") | nindent 2 }}
{{- end }}
