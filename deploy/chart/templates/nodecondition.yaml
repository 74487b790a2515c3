{{- if include "holdfast.conditionAfter" . }}
{{- $name := print (include "holdfast.fullname" .) "-node-condition" }}
{{- $namespace := include "holdfast.namespace" . }}
# Chooses the replica that writes. Declaring no spec or annotations here is what keeps an upgrade from resetting them.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{- include "holdfast.metadata" (list . "-node-condition") | nindent 2 }}
---
# Permission to patch nodes/status also covers labels and Ready. This takes back all but holdfast's own condition.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: holdfast-only
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ include "holdfast.serviceAccount" . }}'
  variables:
    - {name: new, expression: "dyn(object)"}
    - {name: old, expression: "dyn(oldObject)"}
  validations:
    - message: holdfast may change only its own condition
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'KubeletStatsUnavailable') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'KubeletStatsUnavailable')
    {{- range $part, $exception := dict "status" "conditions" "metadata" "managedFields" }}
    {{- $new := print "variables.new." $part }}{{ $old := print "variables.old." $part }}
    - message: holdfast may change nothing else in a Node's {{ $part }}
      expression: >-
        {{ $new }}.all(k, k == '{{ $exception }}' || (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k])) &&
        {{ $old }}.all(k, k == '{{ $exception }}' || k in {{ $new }})
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "holdfast.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
{{ include "holdfast.binding" (list . $name "" "ClusterRole" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "holdfast.metadata" (list . "-node-condition") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  # For tools that do not apply Leases, such as Argo CD. RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
{{ include "holdfast.binding" (list . $name $namespace "Role" $name) }}
{{- end }}
---
# Kubernetes never removes a custom condition, and one that is left behind goes on triggering repairs.
{{ include "holdfast.uninstallJob" (list . (dict "suffix" "clear" "order" 1 "retries" 2) (include "holdfast.serviceAccount" .) "clear-node-condition" (print "--lease=" $name)) }}
{{- end }}
