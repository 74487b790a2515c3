apiVersion: v2
name: holdfast
description: Serves metrics.k8s.io, and keeps serving a node's last good values when its kubelet stops answering
type: application
# make manifests copies these two from the file VERSION.
version: 0.3.0
appVersion: v0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [metrics, autoscaling, metrics-server]
