# Every container spins against its CPU limit, so the limit is its true usage.
# $BUSYBOX_IMAGE is filled in by the test.
apiVersion: v1
kind: Pod
metadata: {name: burn}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: $BUSYBOX_IMAGE
      # The file is in memory, and counts towards the working set.
      command: [sh, -c, "dd if=/dev/zero of=/ballast/zeros bs=1M count=64; while :; do :; done"]
      resources: {limits: {cpu: 100m}}
      volumeMounts: [{name: ballast, mountPath: /ballast}]
  volumes: [{name: ballast, emptyDir: {medium: Memory}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar}
spec:
  terminationGracePeriodSeconds: 0
  initContainers:
    - name: side
      restartPolicy: Always
      image: $BUSYBOX_IMAGE
      command: [sh, -c, "while :; do :; done"]
      resources: {limits: {cpu: 40m}}
  containers:
    - name: main
      image: $BUSYBOX_IMAGE
      command: [sh, -c, "while :; do :; done"]
      resources: {limits: {cpu: 60m}}
---
apiVersion: v1
kind: Pod
metadata: {name: init}
spec:
  terminationGracePeriodSeconds: 0
  initContainers:
    # Long enough for holdfast to have seen it running.
    - name: setup
      image: $BUSYBOX_IMAGE
      command: [sleep, "30"]
  containers:
    - name: main
      image: $BUSYBOX_IMAGE
      command: [sh, -c, "while :; do :; done"]
      resources: {limits: {cpu: 50m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scaled}
spec:
  selector: {matchLabels: {app: scaled}}
  template:
    metadata: {labels: {app: scaled}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: $BUSYBOX_IMAGE
          command: [sh, -c, "while :; do :; done"]
          resources: {requests: {cpu: 20m}, limits: {cpu: 40m}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaled}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}
  maxReplicas: 2
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}
