# The image, the release archives, the manifests, and their tests. Included by the Makefile.

# By default, the name that the chart and the manifests ask for.
IMAGE ?= localhost/holdfast:$(VERSION)
ENGINE ?= $(notdir $(firstword $(shell command -v podman; command -v buildah; command -v docker)))
# The Go image to build in. Empty means the Dockerfile's default, whose registry podman and buildah may need spelled out.
BUILDER_IMAGE ?=
# Such as linux/amd64,linux/arm64. Empty means this machine's. Push several with `podman manifest push --all`.
IMAGE_PLATFORMS ?=
BUILD_FLAGS ?=
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST_DIR ?= dist
PROMTOOL ?= promtool
METRICS_SERVER ?= bin/metrics-server
PEER_IMAGE := localhost/metrics-server:peer
# The upgrade test starts from the latest release, whose image differs from IMAGE only in its version.
latest_release = $(shell cat hack/latest-release)
PREVIOUS_RELEASE := bin/previous
PREVIOUS_IMAGE = $(patsubst %:$(VERSION),%,$(IMAGE)):$(shell git show $(latest_release):VERSION)

comma := ,
engine = $(or $(ENGINE),$(error no podman, buildah or docker on the PATH: install one, or set ENGINE))
engine_is = $(filter $(1),$(notdir $(firstword $(engine))))
image_platforms = $(subst $() ,$(comma),$(strip $(IMAGE_PLATFORMS)))
# buildah 1.28 leaves BUILDPLATFORM empty, and would run the builder under emulation.
native_platform = linux/$(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m)))
platform_flags = --platform $(image_platforms) $(if $(call engine_is,docker),,--build-arg BUILDPLATFORM=$(native_platform))
# For several platforms podman and buildah need to be told to make a manifest list; docker does it by itself.
name_flag = $(if $(call engine_is,docker),--tag,$(if $(findstring $(comma),$(image_platforms)),--manifest,--tag))
# $(call save,IMAGE,FILE). None of the engines overwrites an archive reliably.
save = mkdir -p $(dir $(2)) && rm -f $(2) && $(engine) $(if $(call engine_is,buildah),push --quiet $(1) docker-archive:$(2):$(1),save --output $(2) $(1))
cluster_test = IMAGE='$(IMAGE)' go test -tags cluster -count=1 -v -timeout 30m ./test/cluster -run

.PHONY: image image-archive previous-archive peer-archive dist sbom manifests verify-deploy test-cluster test-switch

image: ## Build the image (IMAGE, ENGINE, BUILDER_IMAGE, IMAGE_PLATFORMS)
	$(engine) build --build-arg VERSION=$(VERSION) $(BUILD_FLAGS) \
		$(if $(BUILDER_IMAGE),--build-arg BUILDER_IMAGE=$(BUILDER_IMAGE)) \
		$(if $(image_platforms),$(platform_flags)) $(name_flag) $(IMAGE) .

image-archive: image ## Build the image and save it as bin/holdfast.tar, for the cluster tests
	$(call save,$(IMAGE),bin/holdfast.tar)

previous-archive: ## Unpack the latest release into bin/previous, and build its image archive there
	rm -rf $(PREVIOUS_RELEASE) && mkdir -p $(PREVIOUS_RELEASE)
	git archive --output=$(PREVIOUS_RELEASE)/source.tar $(latest_release) && tar -x -C $(PREVIOUS_RELEASE) -f $(PREVIOUS_RELEASE)/source.tar
	$(MAKE) -C $(PREVIOUS_RELEASE) image-archive IMAGE=$(PREVIOUS_IMAGE)

peer-archive: $(METRICS_SERVER) ## Wrap metrics-server's binary (METRICS_SERVER) as the image bin/metrics-server.tar
	$(engine) build --file test/cluster/testdata/peer.Dockerfile --build-arg BINARY=$(notdir $<) --tag $(PEER_IMAGE) $(dir $<)
	$(call save,$(PEER_IMAGE),bin/metrics-server.tar)

dist: ## Build release archives, the chart and the krew manifest into dist/ (DIST_PLATFORMS)
	hack/dist.sh $(DIST_DIR) $(VERSION) $(subst $(comma), ,$(DIST_PLATFORMS))

sbom: ## Describe each archive in dist/ as SPDX, and add those files to its checksums
	syft=$$(hack/tool.sh syft) && cd $(DIST_DIR) && for archive in holdfast-v*.tar.gz; do \
		SYFT_CHECK_FOR_APP_UPDATE=false "$$syft" scan --quiet "file:$$archive" --output "spdx-json=$$archive.spdx.json" && \
		sha256sum "$$archive.spdx.json" >>SHA256SUMS || exit; done

manifests: ## Regenerate the plain manifests from the chart
	hack/manifests.sh

verify-deploy: ## Check the version, the manifests, the chart and the alert rules (needs promtool)
	hack/manifests.sh --check
	"$$(hack/tool.sh helm)" lint --strict --quiet deploy/chart
	go test -tags deploy -count=1 ./deploy
	$(PROMTOOL) check rules deploy/chart/alerts.yaml
	$(PROMTOOL) test rules deploy/testdata/alerts_test.yaml

test-cluster: build ## Test bin/holdfast.tar on the throwaway cluster in KUBECONFIG (see docs/testing.md)
	PREVIOUS_RELEASE=$(PREVIOUS_RELEASE) PREVIOUS_IMAGE=$(PREVIOUS_IMAGE) $(cluster_test) '^TestCluster$$'

test-switch: ## Run docs/switching.md there, against bin/metrics-server.tar (METRICS_SERVER_SOURCE)
	PEER_IMAGE=$(PEER_IMAGE) $(cluster_test) '^TestSwitch$$'
