{{- if .Values.rbac.create }}
{{- $aggregate := dict }}
{{- range list "view" "edit" "admin" }}
{{- $_ := set $aggregate (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}
{{- end }}
{{- /* By name, so that these roles open nothing of another server's in that group. */}}
{{- $customMetrics := list "pods/holdfast_cpu_usage" "pods/holdfast_cpu_utilization" "pods/holdfast_memory_usage" "pods/holdfast_memory_utilization" }}
# Part of the built-in view, edit and admin roles. It leaves out nodes/diagnosis, which quotes kubelets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "holdfast.fullname" . }}-view
  labels: {{- include "holdfast.labels" (list . $aggregate) | nindent 4 }}
rules:
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [custom.metrics.k8s.io]
    resources: {{ toJson $customMetrics }}
    verbs: [get, list]
---
# What `holdfast doctor` reads. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "holdfast.fullname" . }}-doctor
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes/diagnosis]
    verbs: [get]
  - apiGroups: [custom.metrics.k8s.io]
    resources: {{ toJson $customMetrics }}
    verbs: [get, list]
  # For the affected workloads and autoscalers, and for holdfast's own rollout.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
{{- end }}
