NODES ?= 1000
PODS ?= 30
PEER ?= metrics-server

# A peer's file is named after its version, and so is built once.
peer_metrics-server := .tools/peers/metrics-server-$(shell awk '$$1 == "sigs.k8s.io/metrics-server" {print $$2}' test/bench/peer/go.mod)
peer_release := .tools/peers/holdfast-$(shell cat hack/latest-release)

# PEER is metrics-server, release for holdfast's latest, both in quotes, or empty. STORM=1 adds the storm, and
# PROFILES=DIR saves holdfast's profiles. BENCH_FLAGS takes the rest: see bin/bench -help.
bench: build $(foreach peer,$(PEER),$(peer_$(peer))) ## Compare holdfast with metrics-server (NODES=1000 PODS=30; PEER=release; STORM=1)
	@go build -o bin/ ./test/bench ./test/bench/floor
	@bin/bench -nodes=$(NODES) -pods=$(PODS) $(foreach peer,$(PEER),-$(peer)=$(peer_$(peer))) \
		-profiles=$(PROFILES) $(if $(filter-out 0,$(STORM)),-storm) $(BENCH_FLAGS)

bin/metrics-server: $(peer_metrics-server) ## Build the benchmark's peer
	mkdir -p bin && cp $< $@

$(peer_metrics-server):
	GOTOOLCHAIN=auto go -C test/bench/peer build -o $(CURDIR)/$@ sigs.k8s.io/metrics-server/cmd/metrics-server

$(peer_release):
	rm -rf $@.src && mkdir -p $@.src
	git archive --output=$@.src/source.tar $$(cat hack/latest-release) && tar -x -C $@.src -f $@.src/source.tar
	go -C $@.src build -buildvcs=false -o $(CURDIR)/$@ ./cmd/holdfast
	rm -rf $@.src

stress: build ## Overload holdfast in seven ways, at 100 nodes and 7,000 pods
	go test -vet=off -tags e2e -count=1 -v -timeout 20m ./test/bench -run TestStress
