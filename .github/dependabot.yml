version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: weekly}
    groups:
      actions: {patterns: ["*"]}

  # test/bench/peer is left out: the published figures name its version.
  - package-ecosystem: gomod
    directory: /
    schedule: {interval: weekly}
    groups:
      # Kubernetes' modules build only at one version.
      kubernetes: {patterns: ["k8s.io/*", "sigs.k8s.io/*"]}
      others: {patterns: ["*"], exclude-patterns: ["k8s.io/*", "sigs.k8s.io/*"]}
