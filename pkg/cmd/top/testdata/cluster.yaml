# What kube-apiserver answers at each path, whatever the selectors. It has what the end-to-end tests have
# no cheap way to get: an exporter, a name with an escape sequence, and a value that is days old.
/apis/metrics.k8s.io/v1beta1:
  resources: [{name: nodes/diagnosis}]

/apis/metrics.k8s.io/v1beta1/nodes:
  columnDefinitions: &columns [{name: Age}, {name: Status}, {name: Node}, {name: Source}, {name: Problem}]
  rows:
  - cells: [5s, Fresh, linux-1, resource, <none>]
    object: {metadata: {name: linux-1}, timestamp: &now "2026-01-05T12:00:00Z", usage: {cpu: 290m, memory: 1Gi, swap: 64Mi}}
  - cells: [12s, Fresh, linux-2, cadvisor, RuntimeHung]
    object: {metadata: {name: linux-2}, timestamp: *now, usage: {cpu: 1400000001n, memory: 3Gi, swap: "0"}}
  - cells: [2d3h, Stale (Timeout), win-1, summary, RuntimeHung]
    object:
      metadata:
        name: win-1
        annotations: &stale {holdfast/stale: "true", holdfast/stale-reason: Timeout, holdfast/stale-since: "2026-01-03T09:00:30Z"}
      timestamp: &then "2026-01-03T09:00:00Z"
      usage: {cpu: 1870m, memory: 2Gi}
  - cells: [9m5s, Fresh, win-2, windows-exporter, RuntimeHung]
    object:
      metadata: {name: win-2, annotations: {holdfast/source: windows-exporter, holdfast/memory-estimated: "true"}}
      timestamp: *now
      usage: {cpu: 1n, memory: 512Mi}

/api/v1/nodes:
  items:
  - metadata: {name: linux-1}
    status: {allocatable: {cpu: "1", memory: 4Gi}, capacity: {cpu: "2", memory: 8Gi}, nodeInfo: {swap: {capacity: 1073741824}}}
  - {metadata: {name: linux-2}, status: &size {allocatable: {cpu: "4", memory: 16Gi}, capacity: {cpu: "4", memory: 16Gi}}}
  - {metadata: {name: new-1}, status: *size}
  - {metadata: {name: win-1}, status: *size}

/apis/metrics.k8s.io/v1beta1/pods:
  columnDefinitions: *columns
  rows:
  - cells: [12s, Fresh, linux-2, cadvisor]
    object: {metadata: {namespace: batch, name: backup-1-x}, timestamp: *now, containers: [{name: app, usage: {cpu: 950m, memory: 2300Mi}}]}
  - cells: [5s, Fresh, linux-1, resource]
    object: {metadata: {namespace: batch, name: static}, timestamp: *now, containers: [{name: app, usage: {cpu: 1200001n, memory: 8Mi, swap: "0"}}]}
  - &vague
    cells: [9m5s, Fresh, win-2, windows-exporter]
    object:
      metadata: {namespace: shop, name: vague, annotations: {holdfast/source: windows-exporter, holdfast/memory-unreliable: "true"}}
      timestamp: *now
      containers: [{name: app, usage: {cpu: 200m}}]
  - &web1
    cells: [5s, Fresh, linux-1, resource]
    object:
      metadata: {namespace: shop, name: web-1}
      timestamp: *now
      containers: [{name: app, usage: {cpu: 20m, memory: 120Mi, swap: 3Mi}}, {name: proxy, usage: {cpu: 130m, memory: 16Mi, swap: 1Mi}}]
  - &web2
    cells: [2d3h, "Stale (Timeout), withheld from autoscalers", win-1, summary]
    object:
      metadata: {namespace: shop, name: web-2, annotations: *stale}
      timestamp: *then
      containers: [{name: "x\e[2J", usage: {cpu: 587623581n, memory: 10Mi}}, {name: app, usage: {cpu: 100m, memory: 64Mi}}]

/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods:
  columnDefinitions: *columns
  rows: [*vague, *web1, *web2]

/api/v1/namespaces/shop/pods:
  items:
  - &huge
    metadata: {namespace: shop, name: huge}
    spec: {nodeName: new-1, containers: [{name: app, resources: {requests: {cpu: "1e12"}}}]}
  - metadata: {namespace: shop, name: leaving, deletionTimestamp: *now}
  - &pod1
    metadata: {namespace: shop, name: web-1, ownerReferences: &web [{kind: ReplicaSet, name: web-abc, controller: true}]}
    spec:
      nodeName: linux-1
      containers: &app [{name: app, resources: {requests: {cpu: 200m, memory: 96Mi}, limits: {cpu: "1", memory: 128Mi}}}]
      initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}, limits: {memory: 64Mi}}}]
    status: {containerStatuses: [{name: app}], initContainerStatuses: [{name: proxy}]}
  - &pod2
    metadata: {namespace: shop, name: web-2, ownerReferences: *web}
    spec: {nodeName: win-1, containers: *app}
    status: {containerStatuses: [{name: app}]}
  - &pod3
    metadata: {namespace: shop, name: web-3, ownerReferences: *web}
    spec: {nodeName: win-1, containers: *app}

/api/v1/pods:
  items:
  - metadata: {namespace: batch, name: backup-1-x, ownerReferences: [{kind: Job, name: backup-1, controller: true}]}
    spec: {nodeName: linux-2, containers: [{name: app, resources: {requests: {memory: 2Gi}}}]}
    status: {containerStatuses: [{name: app}]}
  - metadata: {namespace: batch, name: static, ownerReferences: [{kind: Node, name: linux-1, controller: true}]}
    spec: {nodeName: linux-1, containers: [{name: app}]}
    status: {containerStatuses: [{name: app}]}
  - *huge
  - *pod1
  - *pod2
  - *pod3

/apis/apps/v1/replicasets:
  items: [{metadata: {namespace: shop, name: web-abc, ownerReferences: [{kind: Deployment, name: web, controller: true}]}}]

/apis/batch/v1/jobs:
  items: [{metadata: {namespace: batch, name: backup-1, ownerReferences: [{kind: CronJob, name: backup, controller: true}]}}]
