{{- if include "holdfast.hasTest" . }}
{{- $name := include "holdfast.fullname" . }}
{{- $account := print $name "-helm-test" }}
# The account and its roles are no hooks, because `helm test --logs` takes every hook for a pod (helm#32129).
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "holdfast.metadata" (list . "-helm-test") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $account }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.metrics.k8s.io, v1.metrics.k8s.io, v1.holdfast-metrics.github.io, v1beta2.custom.metrics.k8s.io]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes/diagnosis]
    verbs: [get]
---
{{- /* In 0.2.0 a binding with the account's name led to another role, and Kubernetes lets no binding change its role. */}}
{{ include "holdfast.binding" (list . (print $account "-metrics") "" "ClusterRole" $account $account) }}
---
# For the way from holdfast's Service to its pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "holdfast.metadata" (list . "-helm-test") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
{{ include "holdfast.binding" (list . $account (include "holdfast.namespace" .) "Role" $account $account) }}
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
