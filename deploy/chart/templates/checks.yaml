{{- /* Mistakes that span several values, or need more words than the schema can give. Renders nothing. */ -}}
{{- $api := .Values.apiService -}}
{{- $tls := .Values.tls -}}
{{- $port := toString (int .Values.containerPort) -}}

{{- if eq (base .Values.image.repository) "metrics-server" -}}
{{- fail "image.repository names metrics-server's image: set it, and image.tag, to your build of holdfast" -}}
{{- end -}}

{{- if (.Values.addonResizer).enabled -}}
{{- fail "addonResizer is not supported: remove it and set resources instead" -}}
{{- end -}}

{{- if and .Values.hostNetwork.enabled (eq $port "10250") -}}
{{- fail "with hostNetwork, containerPort 10250 clashes with the kubelet: choose a free one, such as 4443" -}}
{{- end -}}

{{- $previous := "" -}}
{{- range concat (.Values.defaultArgs | default list) (.Values.args | default list) -}}
{{- if regexMatch `^-[^=\s]+\s` . -}}
{{- fail (printf "the argument %q has a space after the flag's name: write one --flag=value to an item" .) -}}
{{- end -}}
{{- if and (not (hasPrefix "-" .)) (not (regexMatch `^-[^=]+$` $previous)) -}}
{{- fail (printf "the argument %q is not a flag: write --flag=value, and escape its commas as \\, in --set" .) -}}
{{- end -}}
{{- $flag := eq $previous "--secure-port" | ternary (print "--secure-port=" .) . -}}
{{- if and (hasPrefix "--secure-port=" $flag) (ne $flag (print "--secure-port=" $port)) -}}
{{- fail (printf "%s differs from containerPort %s, which the probes and the Service use: set containerPort instead" $flag $port) -}}
{{- end -}}
{{- $previous = . -}}
{{- end -}}

{{- if and (eq $tls.type "existingSecret") (not $tls.existingSecret.name) -}}
{{- fail "tls.type existingSecret needs tls.existingSecret.name" -}}
{{- end -}}

{{- if and (eq $tls.type "cert-manager") $tls.certManager.existingIssuer.enabled (not $tls.certManager.existingIssuer.name) -}}
{{- fail "tls.certManager.existingIssuer is enabled, but has no name" -}}
{{- end -}}

{{- if and $api.caBundle (not (contains "-----BEGIN CERTIFICATE-----" $api.caBundle)) -}}
{{- fail "apiService.caBundle is not a PEM certificate: give it as text, not in base64" -}}
{{- end -}}

{{- if and $api.caBundle $api.insecureSkipTLSVerify -}}
{{- fail "apiService.caBundle needs apiService.insecureSkipTLSVerify: false" -}}
{{- end -}}

{{- $authorities := include "holdfast.authorities" . | fromJson -}}
{{- if and $authorities.kubelet (include "holdfast.insecureKubelets" .) -}}
{{- fail "--kubelet-insecure-tls would ignore kubelet.certificateAuthority: give only one" -}}
{{- end -}}

{{- if and $authorities.exporter (not (or (int .Values.exporters.windowsPort) (int .Values.exporters.nodePort))) -}}
{{- fail "exporters.certificateAuthority needs exporters.windowsPort or exporters.nodePort" -}}
{{- end -}}

{{- if and (.Values.exporters).serverName (not $authorities.exporter) -}}
{{- fail "exporters.serverName needs exporters.certificateAuthority.configMap, since plain HTTP has no certificates" -}}
{{- end -}}

{{- if and .Values.hostNetwork.enabled (eq (toString .Values.hostUsers) "false") -}}
{{- fail "Kubernetes does not allow hostNetwork together with hostUsers: false" -}}
{{- end -}}

{{- /* Each duration, with the units that its reader knows. */ -}}
{{- $after := (.Values.nodeCondition).after -}}
{{- $goUnits := "ms|s|m|h" -}}
{{- $prometheusUnits := "ms|s|m|h|d|w|y" -}}
{{- range list
  (list "nodeCondition.after" (eq (toString $after) "0" | ternary "" $after) $goUnits)
  (list "tls.certManager.duration" $tls.certManager.duration $goUnits)
  (list "tls.certManager.renewBefore" $tls.certManager.renewBefore $goUnits)
  (list "serviceMonitor.interval" .Values.serviceMonitor.interval $prometheusUnits)
  (list "serviceMonitor.scrapeTimeout" .Values.serviceMonitor.scrapeTimeout $prometheusUnits) -}}
{{- $text := index . 1 | toJson | trimAll `"` -}}
{{- $number := eq (last .) $goUnits | ternary `[0-9]*\.?[0-9]+` "[0-9]+" -}}
{{- if regexMatch `^[0-9.]+$` $text -}}
{{- fail (printf "%s is %s, which needs a unit: for seconds, write %ss" (first .) $text $text) -}}
{{- else if not (regexMatch (printf "^(null|(%s(%s))*)$" $number (last .)) $text) -}}
{{- fail (printf "%s is %q, which is not a duration such as 90s or 1h30m: its units are %s" (first .) $text (last . | replace "|" ", ")) -}}
{{- end -}}
{{- end -}}

{{- with include "holdfast.conditionAfter" . -}}
{{- if lt (toDate "2006-01-02Z07" "1970-01-01Z" | dateModify . | unixEpoch | int) 60 -}}
{{- fail (printf "nodeCondition.after must be at least 1m, not %s" .) -}}
{{- end -}}
{{- if semverCompare "<1.30.0-0" $.Capabilities.KubeVersion.Version -}}
{{- fail "nodeCondition.after needs Kubernetes 1.30, for the admission policy that confines holdfast's writes" -}}
{{- end -}}
{{- end -}}
