# What a cluster might have given metrics-server's chart, with only the image changed.
image:
  repository: localhost/team/holdfast
  tag: "1.10"
imagePullSecrets:
  - name: pull
replicas: 2
revisionHistoryLimit: 0
containerPort: 4443
hostNetwork:
  enabled: true
args:
  - --kubelet-insecure-tls
  - --secure-port=4443
rbac:
  pspEnabled: false
addonResizer:
  enabled: false
  nanny:
    extraMemory: 2Mi
tls:
  type: metrics-server
updateStrategy:
  type: Recreate
podDisruptionBudget:
  enabled: true
  minAvailable: 1
  maxUnavailable:
resources:
  limits:
    memory: 300Mi
nodeSelector:
  pool: system
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
commonLabels:
  team: platform
podLabels:
  app.kubernetes.io/name: metrics-server
tmpVolume:
  emptyDir:
    medium: Memory
metrics:
  enabled: true
serviceMonitor:
  enabled: true
  interval: 30s
