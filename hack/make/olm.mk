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
