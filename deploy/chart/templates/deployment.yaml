{{- $tlsSecret := include "holdfast.tlsSecret" . }}
{{- $selector := include "holdfast.selector" . | fromYaml }}
{{- $authorities := include "holdfast.authorities" . | fromJson }}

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
      {{- if kindIs "bool" .Values.hostUsers }}
      hostUsers: {{ .Values.hostUsers }}
      {{- end }}
      containers:
        - name: holdfast
          image: {{ include "holdfast.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: {{- include "holdfast.args" . | fromJsonArray | toYaml | nindent 12 }}
          ports:
            - name: https
              containerPort: {{ .Values.containerPort }}
              protocol: TCP
          {{- /* A refused flag then shows in `kubectl describe`, with no need for logs. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "holdfast.optional" (pick .Values "env" "resources" "livenessProbe" "readinessProbe" "securityContext") | nindent 10 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $tlsSecret }}
            - name: serving-certificate
              mountPath: /etc/holdfast/tls
              readOnly: true
            {{- end }}
            {{- range $prefix, $_ := $authorities }}
            - name: {{ $prefix }}-ca
              mountPath: /etc/holdfast/{{ $prefix }}-ca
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
        {{- range $prefix, $authority := $authorities }}
        - name: {{ $prefix }}-ca
          configMap:
            name: {{ $authority.configMap | quote }}
            items: [{key: {{ $authority.key | default "ca.crt" | quote }}, path: ca.crt}]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
