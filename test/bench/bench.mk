NODES ?= 1000
PODS ?= 30

# STORM=1 adds the storm, ONLY=holdfast or ONLY=metrics-server runs one server, and
# PROFILES=DIR saves holdfast's profiles. BENCH_FLAGS takes the rest: see bin/bench -help.
bench_storm := $(filter-out 0,$(STORM))
bench_peer := $(if $(bench_storm)$(filter holdfast,$(ONLY)),,bin/metrics-server)

bench: build $(bench_peer) ## Compare holdfast with metrics-server (NODES=1000 PODS=30; STORM=1 for the storm)
	@go build -o bin/bench ./test/bench
	@bin/bench -nodes=$(NODES) -pods=$(PODS) -only=$(ONLY) -profiles=$(PROFILES) $(if $(bench_storm),-storm) $(BENCH_FLAGS)

bin/metrics-server: test/bench/peer/go.mod test/bench/peer/go.sum ## Build the benchmark's peer
	GOTOOLCHAIN=auto go -C test/bench/peer build -o $(CURDIR)/$@ sigs.k8s.io/metrics-server/cmd/metrics-server

stress: build ## Overload holdfast in six ways, at 100 nodes and 7,000 pods
	go test -vet=off -tags e2e -count=1 -v -timeout 20m ./test/bench -run TestStress
