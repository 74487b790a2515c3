version: "2"

run:
  build-tags: [e2e, cluster, deploy]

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
    # Data flows one way: source, scraper, storage, serve. Each rule denies the whole module
    # to the packages of one job, and then allows what docs/architecture.md lists for them.
    depguard:
      rules:
        cmd:
          files: ["**/cmd/holdfast/*.go", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/holdfast-metrics/holdfast/, desc: "see the import table in docs/architecture.md"}]
          allow:
            - github.com/holdfast-metrics/holdfast/pkg/server
            - github.com/holdfast-metrics/holdfast/pkg/doctor
            - github.com/holdfast-metrics/holdfast/internal/cli
            - github.com/holdfast-metrics/holdfast/internal/health/nodecondition
            - &sample github.com/holdfast-metrics/holdfast/pkg/sample
            - &source github.com/holdfast-metrics/holdfast/internal/source$
        server:
          files: ["**/pkg/server/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/pkg/
            - github.com/holdfast-metrics/holdfast/internal/
        serve:
          files: ["**/pkg/api/*.go", "**/pkg/api/**/*.go", "**/internal/serve/*.go", "**/internal/serve/**/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/serve
            - github.com/holdfast-metrics/holdfast/pkg/storage
            - github.com/holdfast-metrics/holdfast/pkg/cluster
            - github.com/holdfast-metrics/holdfast/pkg/api/openapi
            - *sample
            - *source
        health:
          files: ["**/pkg/monitor/*.go", "**/pkg/checkpoint/*.go", "**/internal/health/events/*.go", "**/internal/health/self/*.go", "**/internal/health/nodecondition/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/health
            - github.com/holdfast-metrics/holdfast/pkg/storage
            - github.com/holdfast-metrics/holdfast/pkg/cluster
            - *sample
            - *source
        scraper:
          files: ["**/pkg/scraper/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/pkg/storage
            - github.com/holdfast-metrics/holdfast/internal/health$
            - github.com/holdfast-metrics/holdfast/internal/health/causes
            - github.com/holdfast-metrics/holdfast/internal/source/transport
            - *sample
            - *source
        storage:
          files: ["**/pkg/storage/*.go", "**/internal/value/*.go", "**/internal/value/**/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/value
            - github.com/holdfast-metrics/holdfast/internal/health$
            - github.com/holdfast-metrics/holdfast/internal/health/causes
            - github.com/holdfast-metrics/holdfast/internal/health/history
            - *sample
            - *source
        sources:
          files: ["**/pkg/kubelet/*.go", "**/internal/source/*/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/source/
            - *sample
            - *source
        clients:
          files: ["**/pkg/doctor/*.go", "**/internal/cli/*.go", "**/internal/cli/**/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/cli
            - github.com/holdfast-metrics/holdfast/internal/serve/apigroup
            - github.com/holdfast-metrics/holdfast/internal/health/causes
            - *sample
            - *source
        leaves:
          files: ["**/pkg/cluster/*.go", "**/pkg/sample/*.go", "**/internal/health/*.go", "**/internal/health/history/*.go", "**/internal/health/causes/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/health/causes
            - *sample
            - *source

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-metrics/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
