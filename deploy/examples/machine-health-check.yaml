# Has Cluster API (1.11 or later) replace a machine whose container runtime is down.
# Apply it in the management cluster, in the Cluster's namespace, with your own cluster's name and selector.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: wedged-runtime
  namespace: default
spec:
  clusterName: my-cluster
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: windows-workers
  # Any MachineHealthCheck also replaces a machine whose Node has been deleted.
  checks:
    # Without this, it would also replace machines that take over 10 minutes to start.
    nodeStartupTimeoutSeconds: 0
    unhealthyNodeConditions:
      # This wait comes on top of holdfast's nodeCondition.after.
      - type: KubeletStatsUnavailable
        status: "True"
        timeoutSeconds: 300
  remediation:
    triggerIf:
      # Nothing is replaced while more machines than this are unhealthy or have no Node yet. There is no limit by default.
      # Raise it to about a fifth of the pool. A percentage is rounded down, so 20% never acts on fewer than five machines.
      unhealthyLessThanOrEqualTo: 1
