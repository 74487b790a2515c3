{{- if .Values.rbac.create }}
{{- $name := include "holdfast.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  # The kubelet's Prometheus endpoints, and its summary. A pod without --kubelet-service-account needs them, as in an upgrade.
  - apiGroups: [""]
    resources: [nodes/metrics, nodes/stats]
    verbs: [get]
  # Which kubelets to ask, and which pods to expect from each.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  # The CA by which holdfast recognises the aggregator, which is in kube-system. Some platforms allow no RoleBinding there.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  {{- if not .Values.apiService.beside }}
  # The HPAs' targets, which decide whether a pod without a fresh value is served. A scale's selector ties an HPA to its query.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  {{- end }}
---
{{ include "holdfast.binding" (list . $name "" "ClusterRole" $name) }}
---
# Lets holdfast ask kube-apiserver who a caller is, and what the caller may read.
{{ include "holdfast.binding" (list . (print $name "-auth-delegator") "" "ClusterRole" "system:auth-delegator") }}
---
# Events about Nodes live in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-events
  namespace: default
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "holdfast.binding" (list . (print $name "-events") "default" "Role" (print $name "-events")) }}
{{- if .Values.state.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "holdfast.metadata" (list . "-state") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-state]
    verbs: [get, update]
---
{{ include "holdfast.binding" (list . (print $name "-state") (include "holdfast.namespace" .) "Role" (print $name "-state")) }}
{{- end }}
{{- end }}
