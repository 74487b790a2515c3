version: "2"

run:
  build-tags: [e2e, cluster, deploy]
  timeout: 15m

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unexported-return
        - name: unused-parameter
        - name: var-naming
    # Data flows one way: kubelet, scraper, storage, api. Each rule denies the whole
    # module to one package, and then allows what docs/architecture.md lists for it.
    depguard:
      rules:
        cmd:
          files: ["**/cmd/holdfast/*.go"]
          list-mode: lax
          deny: &module [{pkg: github.com/holdfast-metrics/holdfast/, desc: "see the import table in docs/architecture.md"}]
          allow:
            - github.com/holdfast-metrics/holdfast/pkg/server
            - github.com/holdfast-metrics/holdfast/pkg/doctor
        server:
          files: ["**/pkg/server/*.go"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/pkg/]
        api:
          files: ["**/pkg/api/*.go", "**/pkg/api/**/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - &storage github.com/holdfast-metrics/holdfast/pkg/storage
            - &cluster github.com/holdfast-metrics/holdfast/pkg/cluster
            - &sample github.com/holdfast-metrics/holdfast/pkg/sample
        scraper:
          files: ["**/pkg/scraper/*.go"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/pkg/kubelet, *storage, *cluster, *sample]
        readers-of-storage:
          files: ["**/pkg/monitor/*.go", "**/pkg/checkpoint/*.go"]
          list-mode: lax
          deny: *module
          allow: [*storage, *sample]
        leaves:
          files: ["**/pkg/kubelet/*.go", "**/pkg/storage/*.go", "**/pkg/cluster/*.go", "**/pkg/doctor/*.go"]
          list-mode: lax
          deny: *module
          allow: [*sample]
        sample:
          files: ["**/pkg/sample/*.go"]
          list-mode: lax
          deny: *module

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-metrics/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
