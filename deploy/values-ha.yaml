# Two replicas on different nodes, in different zones where there are any. holdfast-ha.yaml is made from this.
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
