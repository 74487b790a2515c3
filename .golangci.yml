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
    # Data flows one way: source, scraper, storage, api. Each rule denies the whole module
    # to some packages, and then allows what docs/architecture.md lists for them.
    depguard:
      rules:
        cmd:
          files: ["**/cmd/holdfast/*.go", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/holdfast-metrics/holdfast/, desc: "see the import table in docs/architecture.md"}]
          allow:
            - github.com/holdfast-metrics/holdfast/pkg/server
            - github.com/holdfast-metrics/holdfast/pkg/doctor
            - github.com/holdfast-metrics/holdfast/internal/cli/top
            - github.com/holdfast-metrics/holdfast/internal/health/nodecondition
        server:
          files: ["**/pkg/server/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/pkg/, github.com/holdfast-metrics/holdfast/internal/]
        api:
          files: ["**/pkg/api/*.go", "**/pkg/api/**/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/serve/listcodec
            - github.com/holdfast-metrics/holdfast/internal/serve/overload
            - &apigroup github.com/holdfast-metrics/holdfast/internal/serve/apigroup
            - &storage github.com/holdfast-metrics/holdfast/pkg/storage
            - github.com/holdfast-metrics/holdfast/pkg/cluster
            - &sample github.com/holdfast-metrics/holdfast/pkg/sample
            - &source github.com/holdfast-metrics/holdfast/internal/source
        scraper:
          files: ["**/pkg/scraper/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*storage, *sample, *source]
        monitor:
          files: ["**/pkg/monitor/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/internal/health, *storage, *sample, *source]
        readers-of-storage:
          files: ["**/pkg/checkpoint/*.go", "**/internal/health/*.go", "**/internal/serve/listcodec/*.go", "**/internal/health/nodecondition/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*storage, *sample, *source, github.com/holdfast-metrics/holdfast/internal/failure]
        storage:
          files: ["**/pkg/storage/*.go", "**/internal/value/rate/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/internal/value/rate, github.com/holdfast-metrics/holdfast/internal/value/verdict, *sample, *source]
        sources:
          files: ["**/pkg/kubelet/*.go", "**/internal/source/exporter/*.go", "**/internal/source/token/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/holdfast-metrics/holdfast/internal/source/transport
            - github.com/holdfast-metrics/holdfast/internal/source/kubelettext
            - github.com/holdfast-metrics/holdfast/internal/source/summary
            - github.com/holdfast-metrics/holdfast/internal/source/promtext
            - github.com/holdfast-metrics/holdfast/internal/failure
            - *sample
            - *source
        transport-and-decoders:
          files: ["**/internal/source/transport/*.go", "**/internal/source/kubelettext/*.go", "**/internal/source/summary/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [github.com/holdfast-metrics/holdfast/internal/source/promtext, github.com/holdfast-metrics/holdfast/internal/failure, *sample, *source]
        clients:
          files: ["**/pkg/doctor/*.go", "**/internal/cli/top/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*apigroup, *sample]
        leaves:
          files: ["**/pkg/cluster/*.go", "**/pkg/sample/*.go", "**/internal/failure/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*sample, *source]
        roots:
          files: ["**/internal/source/*.go", "**/internal/value/verdict/*.go", "**/internal/source/promtext/*.go", "**/internal/serve/apigroup/*.go", "**/internal/serve/overload/*.go", "!$test"]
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
