# For production. It needs two Linux nodes and the Prometheus Operator. Without the operator, use values-ha.yaml.

# Two replicas on different nodes, in different zones where there are any.
replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
    # Count only this revision's pods, and only nodes that can take them, so that a rollout always has room.
    matchLabelKeys: [pod-template-hash]
    nodeTaintsPolicy: Honor
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]

# holdfast holds values through a wedge, so alerts on absent metrics no longer fire. These alerts take their place.
# If your Prometheus selects by label, give that label in both additionalLabels.
serviceMonitor:
  enabled: true
  additionalLabels: {}
prometheusRule:
  enabled: true
  additionalLabels: {}
dashboard:
  enabled: true

# Past 100 nodes or 7,000 pods, set `resources` by the rule in docs/performance.md.

# With cert-manager, have kube-apiserver verify holdfast:
# tls: {type: cert-manager}
# apiService: {insecureSkipTLSVerify: false}
