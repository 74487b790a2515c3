apiVersion: v1
kind: Pod
metadata: {name: static, namespace: holdfast-workloads}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: $BUSYBOX_IMAGE
      command: [sh, -c, "while :; do :; done"]
      resources: {limits: {cpu: 70m}}
