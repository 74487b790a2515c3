# A plain Prometheus rule file, which the chart also wraps in a PrometheusRule.
# Replicas are independent and any of them may answer a request, so most rules take the worst one.
# An alert about one node gets the labels cause and os by a join. The `or` after it keeps the alert where there is nothing to join.
groups:
  - name: holdfast
    rules:
      # These two read kube-apiserver's series, so they outlive holdfast. Where holdfast's own group is registered,
      # it runs beside another server. That group then tells whether holdfast is up, and v1beta1 is the other server's.
      - alert: HoldfastAPIUnavailable
        # The last line is for holdfast's custom metrics. Drop it while they are off, as the chart does: that APIService may be an adapter's.
        expr: |
          max by (name) (
            aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}
            or on () aggregator_unavailable_apiservice{name=~"v1(beta1)?\\.metrics\\.k8s\\.io"}
          ) == 1
          or max by (name) (aggregator_unavailable_apiservice{name="v1beta2.custom.metrics.k8s.io"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: kube-apiserver cannot reach holdfast at {{ $labels.name }}.
          description: Namespaces cannot be deleted, and autoscalers get nothing from holdfast. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastapiunavailable

      - alert: HoldfastOtherMetricsServerUnavailable
        # v1 can be either server's. It is the other's if it is down while holdfast is up.
        expr: |
          max by (name) (aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}) == 1
            and on () aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}
          or max by (name) (aggregator_unavailable_apiservice{name="v1.metrics.k8s.io"}) == 1
            and on () max(aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: kube-apiserver cannot reach the other metrics server at {{ $labels.name }}.
          description: holdfast runs beside that server, and is not the cause. `holdfast doctor` names its Service.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastothermetricsserverunavailable

      - alert: HoldfastMostNodesNotFresh
        # The best replica, so that the unready pod of a stalled rollout pages nobody.
        expr: |
          min(
            sum without (state) (holdfast_nodes{state!="fresh"})
            / (sum without (state) (holdfast_nodes) > 0)
          ) > 0.5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value | humanizePercentage }} of nodes have no fresh metrics.'
          description: Suspect a shared cause, such as certificates, RBAC or the network. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastmostnodesnotfresh

      - alert: HoldfastNodeStale
        # The age is in the value, so restarts do not reset it.
        expr: |
          (time() - min by (node) (holdfast_node_stale_since_timestamp_seconds) > 5 * 60)
          * on (node) group_left (cause, os) topk by (node) (1, holdfast_node_problem_info)
          or on (node) (time() - min by (node) (holdfast_node_stale_since_timestamp_seconds) > 5 * 60)
        labels:
          severity: warning
        annotations:
          summary: The metrics of node {{ $labels.node }} have been stale for {{ $value | humanizeDuration }}.
          description: kubectl top shows its last good values. Run `holdfast doctor {{ $labels.node }}`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodestale

      - alert: HoldfastNodeDegraded
        expr: |
          (time() - min by (node) (holdfast_node_degraded_since_timestamp_seconds) > 5 * 60)
          * on (node) group_left (cause, os) topk by (node) (1, holdfast_node_problem_info)
          or on (node) (time() - min by (node) (holdfast_node_degraded_since_timestamp_seconds) > 5 * 60)
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.node }} has had metrics only from a fallback source for {{ $value | humanizeDuration }}.
          description: Its values are live, but its container runtime may be down. Run `holdfast doctor {{ $labels.node }}`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodedegraded

      - alert: HoldfastNodesMissing
        expr: max(holdfast_nodes{state="missing"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} node(s) have no metrics at all.'
          description: They were never reached, or their hold is over. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodesmissing

      - alert: HoldfastPodsWithheld
        expr: max(holdfast_pods{state="withheld"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} pod(s) are withheld from autoscalers.'
          description: Their HPAs count them as missing, and scale late or not at all. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodswithheld

      - alert: HoldfastHPATargetsUnknown
        # Beside another server, holdfast does not need them.
        expr: max(holdfast_hpa_targets_unknown) == 1 unless on () aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: holdfast cannot read the targets of HPAs.
          description: They would not scale through a wedge. `holdfast doctor` names the missing permission.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfasthpatargetsunknown

      - alert: HoldfastPodsMissing
        # A stale node has an alert of its own.
        expr: |
          (max by (node) (holdfast_node_missing_pods) unless on (node) holdfast_node_stale_since_timestamp_seconds)
          * on (node) group_left (cause, os) topk by (node) (1, holdfast_node_problem_info)
          or on (node) (max by (node) (holdfast_node_missing_pods) unless on (node) holdfast_node_stale_since_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} running pod(s) on node {{ $labels.node }} have no metrics.'
          description: Their HPAs count them as missing. Run `holdfast doctor {{ $labels.node }}` for the reason of each.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodsmissing

      - alert: HoldfastPodMemoryUnreliable
        expr: max(holdfast_pods_memory_unreliable) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} pod(s) are served without memory.'
          description: Their kubelet reports a working set of 0 for every container. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodmemoryunreliable

      - alert: HoldfastNodeCPUUnreliable
        expr: max(holdfast_nodes_cpu_unreliable) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} Windows node(s) may show a tenth of their real CPU.'
          description: holdfast cannot read their summary endpoint. Grant it get on nodes/stats.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodecpuunreliable

      - alert: HoldfastNodeConditionHeldBack
        expr: count by (rule) (max by (node, rule) (holdfast_node_condition_held_back))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The rule {{ $labels.rule }} keeps the Node condition from {{ $value }} node(s) whose runtime is down.
          description: No remediator will repair them. Look for a common cause, and run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodeconditionheldback

      - alert: HoldfastNodeConditionLeaderless
        # The best replica, since one that leads is enough.
        expr: min(holdfast_node_condition_leaderless) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The Node condition is on, but no replica of holdfast may write it.
          description: It is neither set nor removed, so remediators act on old news or none. Run `holdfast doctor`.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodeconditionleaderless

      - alert: HoldfastClusterViewOutOfDate
        expr: time() - min(holdfast_cluster_view_lost_since_timestamp_seconds > 0) > 5 * 60
        labels:
          severity: warning
        annotations:
          summary: holdfast's view of the cluster is {{ $value | humanizeDuration }} out of date.
          description: Newer pods and nodes have no metrics. Check holdfast's log, and its way to kube-apiserver.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastclusterviewoutofdate

      - alert: HoldfastExporterNotReady
        expr: min by (exporter) (holdfast_exporters{state="unready"}) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: '{{ $labels.exporter }} could not stand in on {{ $value }} node(s).'
          description: If their kubelets hang, their values will only be held. Run `holdfast doctor` for the reason.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastexporternotready

      - alert: HoldfastCheckpointFailing
        # A conflict is two replicas writing at once, and is retried.
        expr: |
          sum(increase(holdfast_checkpoint_writes_total{result="error"}[10m])) > 0
          unless sum(increase(holdfast_checkpoint_writes_total{result="success"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: holdfast cannot save its held values.
          description: A restart would lose them. Check that the state ConfigMap exists and that holdfast may update it.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastcheckpointfailing

      - alert: HoldfastNotMonitored
        expr: absent(holdfast_nodes)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no metrics from holdfast.
          description: Stale nodes would go unnoticed. Check that holdfast runs, and that Prometheus may get /metrics.
          runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnotmonitored
