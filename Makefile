# The file VERSION is the one place that has the version. make manifests copies it into deploy/.
VERSION ?= $(shell cat VERSION)
LDFLAGS := -X main.version=$(VERSION)

# One build flavour serves the binary, the e2e tests and the linters, so they share a cache.
export CGO_ENABLED := 0

.DEFAULT_GOAL := help
.PHONY: help build demo test test-unit test-e2e bench stress lint generate verify clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/holdfast
	go build -ldflags '$(LDFLAGS)' -o bin/holdfast ./cmd/holdfast

demo: build ## Wedge and heal two Windows nodes under a real kubectl top (KEEP=1 stays up)
	@go build -o bin/demo ./test/demo
	@bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

test: test-unit test-e2e ## Run the unit tests and the e2e tests

# go test would vet every dependency again in this flavour. make lint does the vetting.
# The race detector slows the fault stories tenfold, so it watches only some of them.
test-unit: ## Run the unit tests, with the race detector
	CGO_ENABLED=1 go test -race -vet=off $$(go list ./... | grep -v /test/faults)
	CGO_ENABLED=1 go test -race -vet=off ./test/faults -run TestNothingUnmarkedIsWrong -rapid.checks=20
	go test -vet=off ./test/faults

# The stress test checks holdfast's memory, so holdfast must choose its own GOGC.
test-e2e: build ## Run the e2e tests on a real control plane
	go test -vet=off -tags e2e -count=1 -parallel 32 -timeout 15m ./test/e2e
	GOGC= go test -vet=off -tags e2e -count=1 -short ./test/bench -run TestStress

lint: ## Run go vet and golangci-lint on all code, tests included, and actionlint on the workflows
	go vet -tags e2e,cluster,deploy ./...
	"$$(hack/tool.sh golangci-lint)" run
	actionlint=$$(hack/tool.sh actionlint) && PATH=$$(dirname "$$actionlint"):$$PATH "$$actionlint" .github/workflows/*.yaml

generate: ## Regenerate the OpenAPI definitions, the flag reference and the tables of causes
	hack/generate.sh

verify: ## Check go.mod and the generated files
	go mod tidy -diff
	hack/generate.sh --check

clean: ## Remove what was built or fetched
	rm -rf bin dist .tools

-include deploy/deploy.mk
include test/bench/bench.mk
