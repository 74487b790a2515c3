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
    # Data flows one way: cluster, scraper, storage, health, and then out. Each rule denies the whole
    # module to the packages of one job, and then allows what docs/architecture.md lists for them.
    depguard:
      rules:
        contract:
          files: ["**/pkg/apis/**", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/holdfast-metrics/holdfast/, desc: "see the import table in docs/architecture.md"}]
        inputs:
          files: ["**/pkg/source/**", "**/pkg/cluster/**", "**/pkg/self/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - &apis github.com/holdfast-metrics/holdfast/pkg/apis
        storage:
          files: ["**/pkg/storage/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *apis
            - &source github.com/holdfast-metrics/holdfast/pkg/source
            - &cluster github.com/holdfast-metrics/holdfast/pkg/cluster
            - &storage github.com/holdfast-metrics/holdfast/pkg/storage
        scraper:
          files: ["**/pkg/scraper/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *apis
            - *source
            - *cluster
            - *storage
            - github.com/holdfast-metrics/holdfast/pkg/scraper
        health:
          files: ["**/pkg/health/**", "**/pkg/checkpoint/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *apis
            - *source
            - *cluster
            - &self github.com/holdfast-metrics/holdfast/pkg/self
            - *storage
            - github.com/holdfast-metrics/holdfast/pkg/health
        api:
          files: ["**/pkg/api/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *apis
            - *source
            - *cluster
            - *self
            - *storage
            - &health github.com/holdfast-metrics/holdfast/pkg/health$
            - github.com/holdfast-metrics/holdfast/pkg/api
        commands:
          files: ["**/pkg/cmd/*/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *apis
            - github.com/holdfast-metrics/holdfast/pkg/cmd/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-metrics/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
