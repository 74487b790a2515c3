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

{{/*
A Job that runs such a pod before an uninstall, from (list $ SETTINGS SERVICE_ACCOUNT ARGS...). The settings are a dict of
its name's suffix, its order and its retries. If it fails, Helm prints its log and removes nothing.
*/}}
{{- define "holdfast.uninstallJob" -}}
{{- $root := first . -}}
{{- $job := index . 1 -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "holdfast.fullname" $root | trunc 56 | trimSuffix "-" }}-{{ $job.suffix }}
  namespace: {{ include "holdfast.namespace" $root | quote }}
  labels: {{- include "holdfast.commandLabels" $root | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: {{ $job.order | quote }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ $job.retries }}
  activeDeadlineSeconds: 240
  # For when Helm is interrupted, and so deletes nothing.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: {{- include "holdfast.commandLabels" $root | nindent 8 }}
    spec: {{- include "holdfast.commandPod" (prepend (slice . 2) $root) | nindent 6 }}
{{- end }}
