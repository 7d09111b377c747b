##@ Bundle

export CHANNELS ?= alpha
export DEFAULT_CHANNEL ?= alpha
export USE_IMAGE_DIGESTS ?= false

.PHONY: bundle
bundle: manifests $(BIN)/kustomize $(BIN)/operator-sdk ## Generate bundle/ for IMG. USE_IMAGE_DIGESTS=true pins a pushed image.
	$(BIN)/operator-sdk generate kustomize manifests --quiet --interactive=false --apis-dir api
	IMG=$(IMG) SCORECARD_IMG=$(SCORECARD_IMG) VERSION=$(VERSION) hack/bundle.sh
	@$(MAKE) --no-print-directory bundle-validate

.PHONY: bundle-validate
bundle-validate: $(BIN)/operator-sdk ## Validate bundle/. A warning fails too.
	@$(BIN)/operator-sdk bundle validate ./bundle --select-optional suite=operatorframework 2>&1 | awk '{print} /level=(warning|error|fatal)/ {failed=1} END {exit failed}'

.PHONY: scorecard
scorecard: $(BIN)/operator-sdk ## Run operator-sdk scorecard on the current cluster, where rayguard and KubeRay must be installed.
	KUBECTL=$(KUBECTL) SCORECARD_IMG=$(SCORECARD_IMG) hack/scorecard.sh

##@ Images

CONTAINER_TOOL ?= docker
ARCHES ?= amd64,arm64
OPM_IMG ?= quay.io/operator-framework/opm:v1.59.0
BUNDLE_DIR ?= bundle
CATALOG_DIR ?= dist/catalog
comma := ,

.PHONY: docker-build docker-push docker-buildx bundle-build bundle-push scorecard-build scorecard-push catalog catalog-build catalog-push
docker-build: ## Build IMG for this machine.
	$(CONTAINER_TOOL) build --build-arg VERSION=$(VERSION) --tag $(IMG) .

docker-push: ## Push IMG.
	$(CONTAINER_TOOL) push $(IMG)

docker-buildx: ## Build and push IMG for ARCHES.
	$(CONTAINER_TOOL) buildx build --push --platform linux/$(subst $(comma),$(comma)linux/,$(ARCHES)) --build-arg VERSION=$(VERSION) --tag $(IMG) .

bundle-build: ## Build BUNDLE_IMG from bundle/.
	$(CONTAINER_TOOL) build --file bundle.Dockerfile --tag $(BUNDLE_IMG) .

bundle-push: ## Push BUNDLE_IMG.
	$(CONTAINER_TOOL) push $(BUNDLE_IMG)

scorecard-build: ## Build SCORECARD_IMG.
	$(CONTAINER_TOOL) build --file tests/scorecard/Dockerfile --tag $(SCORECARD_IMG) .

scorecard-push: ## Push SCORECARD_IMG.
	$(CONTAINER_TOOL) push $(SCORECARD_IMG)

catalog: $(BIN)/opm ## Add the bundle to the file-based catalog in CATALOG_DIR, and validate that.
	BUNDLE_IMG=$(BUNDLE_IMG) BUNDLE_DIR=$(BUNDLE_DIR) hack/catalog.sh $(CATALOG_DIR)

catalog-build: catalog ## Build CATALOG_IMG.
	$(CONTAINER_TOOL) build --file catalog.Dockerfile --build-arg OPM_IMG=$(OPM_IMG) --tag $(CATALOG_IMG) $(CATALOG_DIR)

catalog-push: ## Push CATALOG_IMG.
	$(CONTAINER_TOOL) push $(CATALOG_IMG)

##@ Images without Docker (each builds and pushes)

PUBLISH = $(BIN)/image --arch $(ARCHES)

# cross NAME,PACKAGE
define cross
for arch in $(subst $(comma), ,$(ARCHES)); do GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o $(BIN)/linux-$$arch/$(1) $(2); done
endef

.PHONY: image-tool publish publish-bundle publish-scorecard publish-catalog
image-tool: need-go
	@go build -o $(BIN)/image ./hack/image

publish: image-tool ## IMG.
	$(call cross,rayguard,.)
	$(PUBLISH) --name $(IMG) --add '$(BIN)/linux-{arch}/rayguard=/rayguard' --entrypoint /rayguard --user 65532:65532

publish-scorecard: image-tool ## SCORECARD_IMG.
	$(call cross,rayguard-scorecard,./tests/scorecard)
	$(PUBLISH) --name $(SCORECARD_IMG) --add '$(BIN)/linux-{arch}/rayguard-scorecard=/rayguard-scorecard' --user 65532:65532

publish-bundle: image-tool ## BUNDLE_IMG.
	$(PUBLISH) --name $(BUNDLE_IMG) --add $(BUNDLE_DIR)=/ --labels-from $(BUNDLE_DIR)/metadata/annotations.yaml

publish-catalog: image-tool catalog ## CATALOG_IMG.
	$(PUBLISH) --name $(CATALOG_IMG) --base $(OPM_IMG) --add $(CATALOG_DIR)=/configs --entrypoint /bin/opm --cmd serve --cmd /configs \
		--label operators.operatorframework.io.index.configs.v1=/configs
