{{- with $name := include "holdfast.kubeletAccount" . }}
# Kubelets get tokens of this account, and never holdfast's own. No pod runs as it.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "holdfast.metadata" (list $ "-kubelet") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "holdfast.labels" (list $) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/metrics, nodes/stats]
    verbs: [get]
---
{{ include "holdfast.binding" (list $ $name "" "ClusterRole" $name $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "holdfast.metadata" (list $ "-kubelet-token") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}]
    verbs: [create]
---
{{ include "holdfast.binding" (list $ (print $name "-token") (include "holdfast.namespace" $) "Role" (print $name "-token")) }}
{{- end }}
