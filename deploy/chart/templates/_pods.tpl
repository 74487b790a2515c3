{{- define "holdfast.image" -}}
{{- $image := .Values.image -}}
{{ $image.repository }}{{ with $image.digest }}@{{ . }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The labels of a pod that runs one of holdfast's commands. Its name label keeps the Service from selecting it. */}}
{{- define "holdfast.commandLabels" -}}
{{- $labels := include "holdfast.labels" (list .) | fromYaml -}}
{{ toYaml (set $labels "app.kubernetes.io/name" (print (include "holdfast.name" . | trunc 55) "-command")) }}
{{- end }}

{{/* The spec of such a pod, from (list $ SERVICE_ACCOUNT ARGS...). */}}
{{- define "holdfast.commandPod" -}}
{{- $root := first . -}}
restartPolicy: Never
serviceAccountName: {{ index . 1 }}
{{ include "holdfast.optional" (set (pick $root.Values "imagePullSecrets" "nodeSelector" "tolerations") "securityContext" $root.Values.podSecurityContext) }}
containers:
  - name: holdfast
    image: {{ include "holdfast.image" $root | quote }}
    args: {{ slice . 2 | toJson }}
    terminationMessagePolicy: FallbackToLogsOnError
    {{- include "holdfast.optional" (dict "imagePullPolicy" $root.Values.image.pullPolicy "securityContext" $root.Values.securityContext) | nindent 4 }}
{{- end }}
