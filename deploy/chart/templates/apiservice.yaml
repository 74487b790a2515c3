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

{{- $group := $api.beside | default false | ternary "holdfast-metrics.github.io" "metrics.k8s.io" }}
{{- $versions := $api.v1 | default false | ternary (list "v1beta1" "v1") (list "v1beta1") }}
{{- range $version := $api.beside | default false | ternary (list "v1") $versions }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $version }}.{{ $group }}
  {{- /* The component lets kubectl apply or delete everything but the APIService. */}}
  labels: {{- include "holdfast.labels" (list $ (dict "app.kubernetes.io/component" "apiservice")) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  group: {{ $group }}
  version: {{ $version }}
  {{- /* The own group ranks below the other server's, so that a plain `kubectl get nodemetrics` means what it did. */}}
  groupPriorityMinimum: {{ $api.beside | default false | ternary 10 100 }}
  versionPriority: 100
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
