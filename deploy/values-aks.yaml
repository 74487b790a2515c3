# For AKS. It comes from AKS's documentation and has not been run there, so check it with `helm test`.
# On AKS Automatic, install with `-n holdfast --create-namespace`. values-production.yaml can be given as well.

# AKS keeps its own metrics-server, and takes v1beta1.metrics.k8s.io back from any other.
apiService:
  beside: true
  # kubectl top asks holdfast from 1.37 on.
  v1: true

# The HPA's Resource metrics stay with AKS's server, so only these let it scale through a wedge: see docs/autoscaling.md.
# Turn them off if an adapter has custom.metrics.k8s.io.
customMetrics:
  enabled: true

# AKS's own exporters keep values live while a kubelet gives nothing. `holdfast doctor` says where they could stand in.
exporters:
  windowsPort: 19182
  nodePort: 19100

# If `helm test` says UntrustedCertificate: the kubelets are not yours to configure, so only this helps.
# docs/security.md says what it risks.
# args: [--kubelet-insecure-tls]
