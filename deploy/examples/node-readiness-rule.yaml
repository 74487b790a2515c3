# Has node-readiness-controller (0.4 or later) keep new pods off a node whose container runtime is down.
# It repairs nothing and evicts nothing. The taint comes with the condition, with no further wait, and goes with it.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: wedged-runtime
spec:
  nodeSelector:
    matchExpressions:
      - key: node-role.kubernetes.io/control-plane
        operator: DoesNotExist
  conditions:
    - type: KubeletStatsUnavailable
      requiredStatus: "False"
      # A healthy node does not have the condition at all. Without this line, every healthy node would be tainted.
      defaultStatus: "False"
  # The other mode looks at a node only until it is first found healthy.
  enforcementMode: continuous
  taint:
    key: readiness.k8s.io/kubelet-stats-unavailable
    effect: NoSchedule
