{{- /* Binds a role to holdfast, or to another of its accounts, from (list $ NAME NAMESPACE ROLE_KIND ROLE [ACCOUNT]). No namespace means the whole cluster. */}}
{{- define "holdfast.binding" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (index . 2) }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "holdfast.labels" (list $root) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 3 }}
  name: {{ index . 4 }}
subjects:
  - kind: ServiceAccount
    name: {{ first (append (slice . 5) (include "holdfast.serviceAccount" $root)) }}
    namespace: {{ include "holdfast.namespace" $root | quote }}
{{- end }}
