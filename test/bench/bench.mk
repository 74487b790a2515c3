NODES ?= 1000
PODS ?= 30
PEER ?= metrics-server

# PEER=release compares with holdfast's latest release. STORM=1 adds the storm, ONLY=NAME runs one server, and
# PROFILES=DIR saves holdfast's profiles. BENCH_FLAGS takes the rest: see bin/bench -help.
bench_storm := $(filter-out 0,$(STORM))
bench_peer := $(if $(bench_storm)$(filter holdfast,$(ONLY)),,bin/$(PEER))

bench: build $(bench_peer) ## Compare holdfast with metrics-server (NODES=1000 PODS=30; PEER=release; STORM=1)
	@go build -o bin/bench ./test/bench
	@bin/bench -nodes=$(NODES) -pods=$(PODS) -peer=$(PEER) -only=$(ONLY) -profiles=$(PROFILES) $(if $(bench_storm),-storm) $(BENCH_FLAGS)

bin/metrics-server: test/bench/peer/go.mod test/bench/peer/go.sum ## Build the benchmark's peer
	GOTOOLCHAIN=auto go -C test/bench/peer build -o $(CURDIR)/$@ sigs.k8s.io/metrics-server/cmd/metrics-server

bin/release: hack/latest-release
	rm -rf $@.src && mkdir -p $@.src
	git archive --output=$@.src/source.tar $$(cat $<) && tar -x -C $@.src -f $@.src/source.tar
	go -C $@.src build -buildvcs=false -o $(CURDIR)/$@ ./cmd/holdfast
	rm -rf $@.src

stress: build ## Overload holdfast in six ways, at 100 nodes and 7,000 pods
	go test -vet=off -tags e2e -count=1 -v -timeout 20m ./test/bench -run TestStress
