{{- $tlsSecret := include "holdfast.tlsSecret" . }}
{{- $selector := include "holdfast.selector" . | fromYaml }}

{{- /* The delay keeps a terminating pod serving until every kube-apiserver has stopped sending to it. */}}
{{- $args := list (print "--secure-port=" (int .Values.containerPort)) "--shutdown-delay-duration=10s" }}
{{- $args = append $args (print "--state-configmap=" (.Values.state.enabled | ternary (print (include "holdfast.fullname" .) "-state") "")) }}
{{- if $tlsSecret }}
{{- $args = concat $args (list "--tls-cert-file=/etc/holdfast/tls/tls.crt" "--tls-private-key-file=/etc/holdfast/tls/tls.key") }}
{{- end }}
{{- if .Values.metrics.enabled }}
{{- /* The flag replaces its default, and without those paths the probes would depend on kube-apiserver. */}}
{{- $args = append $args "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics" }}
{{- end }}
{{- $args = concat $args (.Values.defaultArgs | default list) (.Values.args | default list) }}

{{- $pod := pick .Values "imagePullSecrets" "priorityClassName" "schedulerName" "nodeSelector" "tolerations" "affinity" "dnsConfig" }}
{{- $spread := list }}
{{- range .Values.topologySpreadConstraints }}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $selector))) }}
{{- end }}
{{- $pod = merge $pod (dict "topologySpreadConstraints" $spread "securityContext" .Values.podSecurityContext "hostNetwork" .Values.hostNetwork.enabled) -}}

apiVersion: apps/v1
kind: Deployment
metadata: {{- include "holdfast.metadata" (list . "") | nindent 2 }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- range $field, $count := include "holdfast.optional" (pick .Values "replicas" "revisionHistoryLimit") | fromYaml }}
  {{ $field }}: {{ int $count }}
  {{- end }}
  strategy:
    {{- with .Values.updateStrategy }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "holdfast.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "holdfast.serviceAccount" . }}
      {{- include "holdfast.optional" $pod | nindent 6 }}
      containers:
        - name: holdfast
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: {{- toYaml $args | nindent 12 }}
          ports:
            - name: https
              containerPort: {{ .Values.containerPort }}
              protocol: TCP
          {{- /* A refused flag then shows in `kubectl describe`, with no need for logs. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "holdfast.optional" (pick .Values "resources" "livenessProbe" "readinessProbe" "securityContext") | nindent 10 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $tlsSecret }}
            - name: serving-certificate
              mountPath: /etc/holdfast/tls
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          {{- .Values.tmpVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- if $tlsSecret }}
        - name: serving-certificate
          secret:
            secretName: {{ $tlsSecret }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
