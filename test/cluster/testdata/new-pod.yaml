# $BUSYBOX_IMAGE is filled in by the test.
apiVersion: v1
kind: Pod
metadata: {generateName: new-, labels: {new: "true"}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: $BUSYBOX_IMAGE
      command: [sh, -c, "while :; do :; done"]
      resources: {limits: {cpu: 50m}}
