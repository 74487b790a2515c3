{{/* The Secret with the serving certificate; empty when holdfast makes its own. */}}
{{- define "holdfast.tlsSecret" -}}
{{- if eq .Values.tls.type "existingSecret" -}}
{{ .Values.tls.existingSecret.name }}
{{- else if has .Values.tls.type (list "helm" "cert-manager") -}}
{{ include "holdfast.fullname" . }}-tls
{{- end -}}
{{- end }}

{{/* The Service's DNS names, as a JSON list. kube-apiserver verifies the first. */}}
{{- define "holdfast.dnsNames" -}}
{{- $service := printf "%s.%s.svc" (include "holdfast.fullname" .) (include "holdfast.namespace" .) -}}
{{ list $service (printf "%s.%s" $service .Values.tls.clusterDomain) | toJson }}
{{- end }}

{{/*
The data of the serving Secret as far as the chart can know it, as JSON with base64 values.
Under tls.type helm a call may make a new key, so only apiservice.yaml calls this, and once.
*/}}
{{- define "holdfast.tlsData" -}}
{{- $tls := .Values.tls -}}
{{- $data := dict -}}
{{- if or (and (eq $tls.type "helm") $tls.helm.lookup) (and (eq $tls.type "existingSecret") $tls.existingSecret.lookup) -}}
{{- $data = (lookup "v1" "Secret" (include "holdfast.namespace" .) (include "holdfast.tlsSecret" .)).data | default dict -}}
{{- end -}}
{{- if and (eq $tls.type "helm") (not $data) -}}
{{- $names := include "holdfast.dnsNames" . | fromJsonArray -}}
{{- $pair := genSelfSignedCert (include "holdfast.fullname" .) nil $names (int $tls.helm.certDurationDays) -}}
{{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) -}}
{{- end -}}
{{ toJson $data }}
{{- end }}
