apiVersion: metrics.k8s.io/v1beta1
items:
- containers:
  - name: app
    usage:
      cpu: 186500123n
      memory: 200Mi
      swap: "0"
  - name: proxy
    usage:
      cpu: 2m
      memory: "12345678"
  metadata:
    creationTimestamp: "2026-01-02T03:04:05Z"
    labels:
      app: web
    name: web-1
    namespace: shop
  timestamp: "2026-01-02T03:03:58Z"
  window: 15.042s
- containers:
  - name: app
    usage:
      cpu: 186500123n
      swap: "0"
  - name: proxy
    usage:
      cpu: 2m
  metadata:
    annotations:
      holdfast/memory-unreliable: "true"
      holdfast/source: windows-exporter
      holdfast/stale: "true"
      holdfast/stale-reason: Timeout
      holdfast/stale-since: "2026-01-02T02:54:30Z"
    creationTimestamp: "2026-01-02T03:04:05Z"
    labels:
      app: web
    name: web-2
    namespace: shop
  timestamp: "2026-01-02T02:54:05Z"
  window: 15.042s
kind: PodMetricsList
metadata:
  continue: next-page
