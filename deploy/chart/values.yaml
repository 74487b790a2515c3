# Names are those of metrics-server's chart wherever they apply, so a values file for it works once its image is changed.
# Its addonResizer is refused if enabled, and its rbac.pspEnabled is ignored.

image:
  # No image is published: build one with `make image` and name it here.
  repository: localhost/holdfast
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:0123... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""

# Flags for holdfast. A flag in `args` replaces the same flag in `defaultArgs`, and either replaces the chart's own.
defaultArgs:
  - --cert-dir=/tmp
  - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
  - --kubelet-use-node-status-port
  - --metric-resolution=15s
args: []
# Environment variables, as in a container's spec. HTTPS_PROXY, NO_PROXY, GOMEMLIMIT and GOGC have a meaning.
env: []

kubelet:
  # A ConfigMap in holdfast's namespace with the authorities of the kubelets' certificates. Empty means the cluster's.
  certificateAuthority:
    configMap: ""
    key: ca.crt
  serviceAccount:
    # Kubelets get tokens of an account that can do nothing else. It is on whenever the chart creates the RBAC and the service account.
    enabled: true

# These keep values live while a kubelet gives nothing: see docs/exporters.md. A port of 0 turns one off.
# Their Helm charts use 9182 and 9100, and AKS has its own on 19182 and 19100.
exporters:
  windowsPort: 0
  nodePort: 0
  # A ConfigMap with the authority of the exporters' certificates. Empty means plain HTTP.
  certificateAuthority:
    configMap: ""
    key: ca.crt
  serverName: ""

customMetrics:
  # Serve custom.metrics.k8s.io. With apiService.beside, it is how an HPA goes on scaling through a wedge: see docs/autoscaling.md.
  enabled: false

nodeCondition:
  # Such as 5m, and at least 1m. Empty means never. A remediator may reboot a node for it: read docs/node-condition.md first.
  after: ""

# The port that holdfast serves on. With hostNetwork, and on Fargate, the kubelet already has 10250.
containerPort: 10250
hostNetwork:
  # An upgrade then needs one more node than there are replicas.
  enabled: false
# False runs the pod in a user namespace. Empty leaves it to Kubernetes.
hostUsers:

networkPolicy:
  enabled: false
  # Who may reach holdfast's port, as NetworkPolicy peers. Empty means anyone, since no selector matches kube-apiserver.
  from: []
  # TCP ports of kube-apiserver and the kubelets. DNS and the exporters' ports are added.
  egressPorts: [443, 6443, 10250]

state:
  # Keep stale values in a ConfigMap, so that they outlive a restart.
  enabled: true

apiService:
  # False installs holdfast without sending it any traffic: the first step of a switch.
  create: true
  # Register holdfast's own group, and leave v1beta1.metrics.k8s.io to the server that has it: see docs/install.md.
  beside: false
  # Also register v1.metrics.k8s.io, which kubectl top prefers from 1.37 on. It works with beside too.
  v1: false
  # For each APIService, except that helm.sh/resource-policy goes only on v1beta1.metrics.k8s.io.
  annotations: {}
  # False makes kube-apiserver verify holdfast, which needs a tls.type other than self-signed.
  insecureSkipTLSVerify: true
  # PEM. Needed only where the chart cannot find the CA by itself.
  caBundle: ""

# holdfast's serving certificate.
tls:
  # self-signed (also spelled metrics-server), helm, cert-manager or existingSecret.
  type: self-signed
  clusterDomain: cluster.local
  helm:
    certDurationDays: 365
    # Keep the certificate across upgrades. `helm template` cannot, and makes a new one each time.
    lookup: true
  certManager:
    # Have cert-manager's injector fill in the APIService's CA.
    addInjectorAnnotations: true
    # When disabled, the chart adds a self-signed Issuer.
    existingIssuer:
      enabled: false
      kind: Issuer
      name: ""
    duration: ""
    renewBefore: ""
    annotations: {}
    labels: {}
  existingSecret:
    # A kubernetes.io/tls Secret in holdfast's namespace.
    name: ""
    # Take the APIService's CA from the Secret: ca.crt, or else tls.crt.
    lookup: true

serviceAccount:
  create: true
  # Empty means the release's full name, or `default` if create is false.
  name: ""
  annotations: {}
  secrets: []
rbac:
  create: true
test:
  # `helm test` runs `holdfast doctor`, as a service account of its own. Without this or rbac.create, it checks nothing.
  enabled: true

service:
  type: ClusterIP
  port: 443
  annotations: {}
  labels: {}

replicas: 1
revisionHistoryLimit:
# Empty means a rolling update that keeps each old pod until its successor is ready.
updateStrategy: {}
podDisruptionBudget:
  enabled: false
  # Set one at most. With neither, maxUnavailable is 1.
  minAvailable:
  maxUnavailable:
  unhealthyPodEvictionPolicy:

# Enough for 100 nodes, 7,000 pods and 150 HPAs: docs/performance.md has the rule.
# holdfast derives Go's memory limit from a memory limit given here.
resources:
  requests:
    cpu: 50m
    memory: 120Mi

livenessProbe:
  httpGet: {path: /livez, port: https, scheme: HTTPS}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: https, scheme: HTTPS}
  # Often, to be serving soon after a start; patient, since an unready holdfast takes the API down.
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 10

# These meet the restricted Pod Security Standard.
podSecurityContext: {}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

priorityClassName: system-cluster-critical
schedulerName: ""
# holdfast reads Windows nodes, but runs on Linux. Your labels are added to this one.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# A constraint with no labelSelector gets one for this release's pods.
topologySpreadConstraints: []
dnsConfig: {}

# The volume source for /tmp, where a self-signed certificate is written. Empty means an emptyDir.
tmpVolume: {}
extraVolumes: []
extraVolumeMounts: []

commonLabels: {}
deploymentAnnotations: {}
podLabels: {}
podAnnotations: {}

metrics:
  # Open /metrics to anyone who can reach the pod. Otherwise a scraper needs RBAC for that path.
  enabled: false
# These two need the Prometheus Operator.
serviceMonitor:
  # It works without metrics.enabled.
  enabled: false
  # Empty means holdfast's.
  namespace: ""
  # A Secret there with a token that may get /metrics. Empty means Prometheus's own, through bearerTokenFile.
  tokenSecret:
    name: ""
    key: token
  additionalLabels: {}
  interval: 1m
  scrapeTimeout: 10s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  # The rules are in alerts.yaml, beside this file.
  enabled: false
  additionalLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where docs/metrics.md is published, if not in holdfast's repository. Each alert links to its section there.
  runbookURL: ""

dashboard:
  # A ConfigMap with dashboard.json, for Grafana's sidecar to find by its labels.
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
