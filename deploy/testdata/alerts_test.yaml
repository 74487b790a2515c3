# For `promtool test rules`. Each alert is checked just before and after it should fire, and on a near miss.
rule_files: [../chart/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: only the metrics APIServices count
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io", instance="a"}', values: 0 1x10}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io", instance="b"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1.metrics.k8s.io", instance="a"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.custom.metrics.k8s.io", instance="a"}', values: 1x11}
    alert_rule_test:
      - {eval_time: 5m, alertname: HoldfastAPIUnavailable}
      - eval_time: 6m
        alertname: HoldfastAPIUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, name: v1beta1.metrics.k8s.io}
            exp_annotations:
              summary: kube-apiserver cannot reach holdfast at v1beta1.metrics.k8s.io.
              description: Namespaces cannot be deleted, and autoscalers get nothing from holdfast. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastapiunavailable
      - {eval_time: 6m, alertname: HoldfastOtherMetricsServerUnavailable}

  - name: the custom metrics fail while the rest is up
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta2.custom.metrics.k8s.io"}', values: 0 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: HoldfastAPIUnavailable}
      - eval_time: 6m
        alertname: HoldfastAPIUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, name: v1beta2.custom.metrics.k8s.io}
            exp_annotations:
              summary: kube-apiserver cannot reach holdfast at v1beta2.custom.metrics.k8s.io.
              description: Namespaces cannot be deleted, and autoscalers get nothing from holdfast. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastapiunavailable

  - name: beside, the other server's failure is not holdfast's, whichever versions it has
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}', values: 0 1x10}
      - {series: 'aggregator_unavailable_apiservice{name="v1.metrics.k8s.io"}', values: 0 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: HoldfastAPIUnavailable}
      - {eval_time: 5m, alertname: HoldfastOtherMetricsServerUnavailable}
      - eval_time: 6m
        alertname: HoldfastOtherMetricsServerUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, name: v1beta1.metrics.k8s.io}
            exp_annotations:
              summary: kube-apiserver cannot reach the other metrics server at v1beta1.metrics.k8s.io.
              description: holdfast runs beside that server, and is not the cause. `holdfast doctor` names its Service.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastothermetricsserverunavailable
          - exp_labels: {severity: warning, name: v1.metrics.k8s.io}
            exp_annotations:
              summary: kube-apiserver cannot reach the other metrics server at v1.metrics.k8s.io.
              description: holdfast runs beside that server, and is not the cause. `holdfast doctor` names its Service.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastothermetricsserverunavailable

  - name: beside, holdfast's failure pages once, and its v1 is not blamed on the other server
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}', values: 0 1x10}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}', values: 0x11}
      - {series: 'aggregator_unavailable_apiservice{name="v1.metrics.k8s.io"}', values: 0 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: HoldfastOtherMetricsServerUnavailable}
      - eval_time: 6m
        alertname: HoldfastAPIUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, name: v1.holdfast-metrics.github.io}
            exp_annotations:
              summary: kube-apiserver cannot reach holdfast at v1.holdfast-metrics.github.io.
              description: Namespaces cannot be deleted, and autoscalers get nothing from holdfast. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastapiunavailable

  - name: stale and missing nodes add up, and a replica that knows no nodes hides nothing
    interval: 1m
    input_series:
      - {series: 'holdfast_nodes{state="fresh", pod="a"}', values: 5x9 4x10}
      - {series: 'holdfast_nodes{state="stale", pod="a"}', values: 3x9 4x10}
      - {series: 'holdfast_nodes{state="missing", pod="a"}', values: 2x20}
      - {series: 'holdfast_nodes{state="fresh", pod="starting"}', values: 0x20}
      - {series: 'holdfast_nodes{state="stale", pod="starting"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HoldfastMostNodesNotFresh}
      - eval_time: 15m
        alertname: HoldfastMostNodesNotFresh
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 60% of nodes have no fresh metrics.
              description: Suspect a shared cause, such as certificates, RBAC or the network. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastmostnodesnotfresh

  - name: a stalled rollout warns and does not page
    interval: 1m
    input_series:
      - {series: 'holdfast_nodes{state="fresh", pod="old"}', values: 3x20}
      - {series: 'holdfast_nodes{state="missing", pod="old"}', values: 0x20}
      - {series: 'holdfast_nodes{state="fresh", pod="new"}', values: 0x20}
      - {series: 'holdfast_nodes{state="missing", pod="new"}', values: 3x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: HoldfastMostNodesNotFresh}
      - {eval_time: 9m, alertname: HoldfastNodesMissing}
      - eval_time: 10m
        alertname: HoldfastNodesMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 3 node(s) have no metrics at all.
              description: They were never reached, or their hold is over. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodesmissing

  - name: one alert for a stale node, across replicas and reasons, until it recovers
    interval: 1m
    input_series:
      - series: 'holdfast_node_stale_since_timestamp_seconds{node="win-1", reason="Timeout", pod="a"}'
        values: _ 60x2 stale
      - series: 'holdfast_node_stale_since_timestamp_seconds{node="win-1", reason="KubeletError", pod="a"}'
        values: _ _ _ _ 60x4 stale
      - series: 'holdfast_node_stale_since_timestamp_seconds{node="win-1", reason="Timeout", pod="b"}'
        values: _ _ 70x6 stale
      - series: 'holdfast_node_stale_since_timestamp_seconds{node="blip", reason="Timeout", pod="a"}'
        values: _ 60x2 stale
      - {series: 'holdfast_node_problem_info{node="win-1", os="windows", cause="RuntimeHung", pod="a"}', values: _ 1x7 stale}
      - {series: 'holdfast_node_problem_info{node="win-1", os="windows", cause="RuntimeHung", pod="b"}', values: _ _ 1x6 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: HoldfastNodeStale}
      - eval_time: 7m
        alertname: HoldfastNodeStale
        exp_alerts:
          - exp_labels: {severity: warning, node: win-1, os: windows, cause: RuntimeHung}
            exp_annotations:
              summary: The metrics of node win-1 have been stale for 6m 0s.
              description: kubectl top shows its last good values. Run `holdfast doctor win-1`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodestale
      - {eval_time: 9m, alertname: HoldfastNodeStale}

  - name: withheld pods count, and those that autoscalers still get do not
    interval: 1m
    input_series:
      - {series: 'holdfast_pods{state="stale", pod="a"}', values: 9x20}
      - {series: 'holdfast_pods{state="withheld", pod="a"}', values: 0 4x20}
      - {series: 'holdfast_pods{state="withheld", pod="b"}', values: 0 4x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: HoldfastPodsWithheld}
      - eval_time: 11m
        alertname: HoldfastPodsWithheld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 4 pod(s) are withheld from autoscalers.
              description: Their HPAs count them as missing, and scale late or not at all. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodswithheld

  - name: unreliable CPU
    interval: 1m
    input_series:
      - {series: 'holdfast_nodes_cpu_unreliable{pod="a"}', values: 0 2x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: HoldfastNodeCPUUnreliable}
      - eval_time: 16m
        alertname: HoldfastNodeCPUUnreliable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 2 Windows node(s) may show a tenth of their real CPU.
              description: holdfast cannot read their summary endpoint. Grant it get on nodes/stats.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodecpuunreliable

  - name: checkpoint errors fire until a write succeeds
    interval: 1m
    input_series:
      - {series: 'holdfast_checkpoint_writes_total{result="error", pod="a"}', values: 0+1x30}
      - {series: 'holdfast_checkpoint_writes_total{result="success", pod="a"}', values: 0x19 1x10}
    alert_rule_test:
      - {eval_time: 15m, alertname: HoldfastCheckpointFailing}
      - eval_time: 16m
        alertname: HoldfastCheckpointFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: holdfast cannot save its held values.
              description: A restart would lose them. Check that the state ConfigMap exists and that holdfast may update it.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastcheckpointfailing
      - {eval_time: 20m, alertname: HoldfastCheckpointFailing}

  - name: conflicts and a single error are harmless
    interval: 1m
    input_series:
      - {series: 'holdfast_checkpoint_writes_total{result="conflict", pod="a"}', values: 0+1x30}
      - {series: 'holdfast_checkpoint_writes_total{result="error", pod="a"}', values: 0 1x30}
    alert_rule_test:
      - {eval_time: 16m, alertname: HoldfastCheckpointFailing}
      - {eval_time: 30m, alertname: HoldfastCheckpointFailing}

  - name: silence from holdfast
    interval: 1m
    input_series:
      - {series: 'holdfast_nodes{state="fresh", pod="a"}', values: 3x14 stale}
    alert_rule_test:
      - {eval_time: 24m, alertname: HoldfastNotMonitored}
      - eval_time: 25m
        alertname: HoldfastNotMonitored
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has no metrics from holdfast.
              description: Stale nodes would go unnoticed. Check that holdfast runs, and that Prometheus may get /metrics.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnotmonitored

  - name: one alert for a node on a fallback, across replicas, until it recovers
    interval: 1m
    input_series:
      - {series: 'holdfast_node_degraded_since_timestamp_seconds{node="linux-1", reason="Timeout", pod="a"}', values: _ 60x8 stale}
      - {series: 'holdfast_node_degraded_since_timestamp_seconds{node="linux-1", reason="KubeletError", pod="b"}', values: _ _ 70x7 stale}
      - {series: 'holdfast_node_problem_info{node="linux-1", os="linux", cause="RuntimeHung", pod="a"}', values: _ 1x8 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: HoldfastNodeDegraded}
      - eval_time: 7m
        alertname: HoldfastNodeDegraded
        exp_alerts:
          - exp_labels: {severity: warning, node: linux-1, os: linux, cause: RuntimeHung}
            exp_annotations:
              summary: Node linux-1 has had metrics only from a fallback source for 6m 0s.
              description: Its values are live, but its container runtime may be down. Run `holdfast doctor linux-1`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodedegraded
      - {eval_time: 11m, alertname: HoldfastNodeDegraded}

  - name: missing pods alert on a fresh node, and not on a stale one or for a moment
    interval: 1m
    input_series:
      - {series: 'holdfast_node_missing_pods{node="fresh", pod="a"}', values: 2x10}
      - {series: 'holdfast_node_missing_pods{node="fresh", pod="b"}', values: 3x10}
      - {series: 'holdfast_node_missing_pods{node="blip", pod="a"}', values: 1x3 stale}
      - {series: 'holdfast_node_missing_pods{node="wedged", pod="a"}', values: 1x10}
      - {series: 'holdfast_node_stale_since_timestamp_seconds{node="wedged", reason="Timeout", pod="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: HoldfastPodsMissing}
      - eval_time: 5m
        alertname: HoldfastPodsMissing
        exp_alerts:
          - exp_labels: {severity: warning, node: fresh}
            exp_annotations:
              summary: 3 running pod(s) on node fresh have no metrics.
              description: Their HPAs count them as missing. Run `holdfast doctor fresh` for the reason of each.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodsmissing

  - name: pods without memory
    interval: 1m
    input_series:
      - {series: 'holdfast_pods_memory_unreliable{pod="a"}', values: 0 12x15}
    alert_rule_test:
      - {eval_time: 10m, alertname: HoldfastPodMemoryUnreliable}
      - eval_time: 11m
        alertname: HoldfastPodMemoryUnreliable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 12 pod(s) are served without memory.
              description: Their kubelet reports a working set of 0 for every container. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastpodmemoryunreliable

  - name: an exporter that no replica finds ready
    interval: 1m
    input_series:
      - {series: 'holdfast_exporters{exporter="windows-exporter", state="unready", pod="a"}', values: 0 2x40}
      - {series: 'holdfast_exporters{exporter="node-exporter", state="unready", pod="a"}', values: 0x41}
      - {series: 'holdfast_exporters{exporter="node-exporter", state="unready", pod="stalled"}', values: 9x41}
    alert_rule_test:
      - {eval_time: 30m, alertname: HoldfastExporterNotReady}
      - eval_time: 31m
        alertname: HoldfastExporterNotReady
        exp_alerts:
          - exp_labels: {severity: info, exporter: windows-exporter}
            exp_annotations:
              summary: windows-exporter could not stand in on 2 node(s).
              description: If their kubelets hang, their values will only be held. Run `holdfast doctor` for the reason.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastexporternotready

  - name: nodes that both replicas hold back count once
    interval: 1m
    input_series:
      - {series: 'holdfast_node_condition_held_back{node="x", rule="ManyAtOnce", pod="a"}', values: 1x10}
      - {series: 'holdfast_node_condition_held_back{node="x", rule="ManyAtOnce", pod="b"}', values: 1x10}
      - {series: 'holdfast_node_condition_held_back{node="y", rule="ManyAtOnce", pod="a"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: HoldfastNodeConditionHeldBack}
      - eval_time: 5m
        alertname: HoldfastNodeConditionHeldBack
        exp_alerts:
          - exp_labels: {severity: warning, rule: ManyAtOnce}
            exp_annotations:
              summary: The rule ManyAtOnce keeps the Node condition from 2 node(s) whose runtime is down.
              description: No remediator will repair them. Look for a common cause, and run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodeconditionheldback

  - name: one replica loses its watch for a while
    interval: 1m
    input_series:
      - {series: 'holdfast_cluster_view_lost_since_timestamp_seconds{pod="a"}', values: 0x20}
      - {series: 'holdfast_cluster_view_lost_since_timestamp_seconds{pod="b"}', values: 0 0 60x8 0x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: HoldfastClusterViewOutOfDate}
      - eval_time: 7m
        alertname: HoldfastClusterViewOutOfDate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: holdfast's view of the cluster is 6m 0s out of date.
              description: Newer pods and nodes have no metrics. Check holdfast's log, and its way to kube-apiserver.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastclusterviewoutofdate
      - {eval_time: 12m, alertname: HoldfastClusterViewOutOfDate}

  - name: a change of leader is no alert, and neither is one replica's doubt
    interval: 1m
    input_series:
      - {series: 'holdfast_node_condition_leaderless{pod="a"}', values: 0 1 0 1x20}
      - {series: 'holdfast_node_condition_leaderless{pod="b"}', values: 0 1 0x7 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HoldfastNodeConditionLeaderless}
      - eval_time: 15m
        alertname: HoldfastNodeConditionLeaderless
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The Node condition is on, but no replica of holdfast may write it.
              description: It is neither set nor removed, so remediators act on old news or none. Run `holdfast doctor`.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfastnodeconditionleaderless

  - name: one replica cannot read the HPAs, until holdfast is put beside another server
    interval: 1m
    input_series:
      - {series: 'holdfast_hpa_targets_unknown{pod="a"}', values: 0x20}
      - {series: 'holdfast_hpa_targets_unknown{pod="b"}', values: 1x20}
      - {series: 'aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}', values: _x17 0x3}
    alert_rule_test:
      - {eval_time: 14m, alertname: HoldfastHPATargetsUnknown}
      - eval_time: 15m
        alertname: HoldfastHPATargetsUnknown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: holdfast cannot read the targets of HPAs.
              description: They would not scale through a wedge. `holdfast doctor` names the missing permission.
              runbook_url: https://github.com/holdfast-metrics/holdfast/blob/main/docs/metrics.md#holdfasthpatargetsunknown
      - {eval_time: 19m, alertname: HoldfastHPATargetsUnknown}
