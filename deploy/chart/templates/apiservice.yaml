{{- $api := .Values.apiService }}
{{- $tlsData := include "holdfast.tlsData" . | fromJson }}

{{- /* Helm's certificate is in this file because the Secret and the APIService must see the same one. */}}
{{- if eq .Values.tls.type "helm" }}
apiVersion: v1
kind: Secret
metadata: {{- include "holdfast.metadata" (list . "-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $tlsData | nindent 2 }}
{{- end }}

{{- if $api.create }}
{{- $annotations := deepCopy ($api.annotations | default dict) }}
{{- $caBundle := "" }}
{{- if not $api.insecureSkipTLSVerify }}
{{- $caBundle = coalesce (b64enc ($api.caBundle | default "")) (get $tlsData "ca.crt") (get $tlsData "tls.crt") }}
{{- if and (eq .Values.tls.type "cert-manager") .Values.tls.certManager.addInjectorAnnotations (not $caBundle) }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" (include "holdfast.namespace" .) (include "holdfast.fullname" .)) }}
{{- end }}
{{- /* Any annotation that mentions injection counts: other injectors than cert-manager's exist. */}}
{{- if not (or $caBundle (keys $annotations | join " " | contains "inject")) }}
{{- fail "apiService.insecureSkipTLSVerify is false, but no CA is known: set apiService.caBundle, or tls.type helm or cert-manager, or install with an existingSecret that Helm can look up" }}
{{- end }}
{{- end }}

{{- range $version := $api.v1 | ternary (list "v1beta1" "v1") (list "v1beta1") }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $version }}.metrics.k8s.io
  {{- /* The component lets kubectl apply or delete everything but the APIService. */}}
  labels: {{- include "holdfast.labels" (list $ (dict "app.kubernetes.io/component" "apiservice")) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  group: metrics.k8s.io
  version: {{ $version }}
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    name: {{ include "holdfast.fullname" $ }}
    namespace: {{ include "holdfast.namespace" $ | quote }}
    port: {{ $.Values.service.port }}
  {{- /* Written even when false, to overrule the server that had this APIService before. */}}
  insecureSkipTLSVerify: {{ $api.insecureSkipTLSVerify }}
  {{- with $caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
