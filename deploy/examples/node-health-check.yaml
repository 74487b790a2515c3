# Has medik8s's Node Health Check operator (0.10 or later) repair a node whose container runtime is down.
# The repair ends when the condition is removed, also by `holdfast clear-node-condition`.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata:
  name: wedged-runtime
spec:
  # Select only nodes that the template below can repair.
  selector:
    matchLabels:
      kubernetes.io/os: linux
    matchExpressions:
      - key: node-role.kubernetes.io/control-plane
        operator: DoesNotExist
  # No repair starts while more nodes than this are unhealthy. It is rounded up, so one node can always be repaired,
  # whereas `minHealthy: 80%` never acts on fewer than five.
  # If your template deletes nodes, medik8s advises minHealthy instead: give it as a count.
  maxUnhealthy: 20%
  # This list replaces the default one, so it does not repair nodes that are only NotReady.
  unhealthyConditions:
    # This wait comes on top of holdfast's nodeCondition.after.
    - type: KubeletStatsUnavailable
      status: "True"
      duration: 5m
  # Self Node Remediation reboots Linux nodes. It creates this template in the namespace that it is installed in.
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    namespace: openshift-workload-availability
    name: self-node-remediation-automatic-strategy-template
