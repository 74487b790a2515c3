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
{{- fail "apiService.insecureSkipTLSVerify is false, but no CA is known. Set apiService.caBundle or an injector's annotation in apiService.annotations, or use tls.type cert-manager. Helm can read the CA of an existingSecret only in a real install, and not under `helm template` or Argo CD." }}
{{- end }}
{{- end }}

{{- range $name, $priorities := include "holdfast.apiServices" . | fromJson }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $name }}
  {{- /* The component lets kubectl apply or delete everything but the APIService. */}}
  labels: {{- include "holdfast.labels" (list $ (dict "app.kubernetes.io/component" "apiservice")) | nindent 4 }}
  {{- /* Only v1beta1 has a successor to be kept for. Another would stay with no server, and block every namespace deletion. */}}
  {{- with eq $name "v1beta1.metrics.k8s.io" | ternary $annotations (omit $annotations "helm.sh/resource-policy") }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- $parts := splitn "." 2 $name }}
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  {{- toYaml $priorities | nindent 2 }}
  service:
    name: {{ include "holdfast.fullname" $ }}
    namespace: {{ include "holdfast.namespace" $ | quote }}
    port: {{ $.Values.service.port }}
  {{- /* kube-apiserver drops a false, and Argo CD would then stay OutOfSync. */}}
  {{- if $api.insecureSkipTLSVerify }}
  insecureSkipTLSVerify: true
  {{- end }}
  {{- with $caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
