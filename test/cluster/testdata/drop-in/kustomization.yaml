# holdfast's manifests, less everything that metrics-server's would not give it.
# The test puts this folder beside a copy of deploy/, and appends to the patches.
resources: [../deploy]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/command, value: [/metrics-server]}
      - op: replace
        path: /spec/template/spec/containers/0/args
        value:
          - --cert-dir=/tmp
          - --secure-port=10250
          - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
          - --kubelet-use-node-status-port
          - --metric-resolution=15s
  - target: {kind: ClusterRole, name: holdfast}
    patch: |
      - op: replace
        path: /rules
        value:
          - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
          - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
          # metrics-server has this through a RoleBinding in kube-system.
          - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
  - target: {name: holdfast-(state|events)}
    patch: |
      $patch: delete
      kind: any
      metadata: {name: any}
