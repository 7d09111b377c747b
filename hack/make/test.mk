##@ Test

# The integration suite runs on the CRDs of the newest and the oldest KubeRay that we support.
OLDEST_KUBERAY := v1.4.0
HAVE_CONDA := $(shell command -v micromamba mamba conda)
ASSETS = $(or $(KUBEBUILDER_ASSETS),$(if $(HAVE_CONDA),$(BIN)/env/k8s/bin,$$($(BIN)/setup-envtest use 1.34.x --bin-dir $(BIN)/envtest -p path)))
RACE = CGO_ENABLED=1 KUBEBUILDER_ASSETS="$(ASSETS)" RAYGUARD_BINARY=$(BIN)/rayguard-race

.PHONY: test test-unit test-integration assets race-build
test: bundle-validate test-unit test-integration ## Validate the bundle, and run the unit and integration tests.

test-unit: need-go ## Run the unit tests, with the race detector.
	CGO_ENABLED=1 go test -race $$(go list ./... | grep -v /tests/integration)

test-integration: assets race-build $(BIN)/kuberay-operator ## Run the tests on a real API server. RUN=regexp picks some.
	$(RACE) go test -race -count=1 -timeout 20m -run '$(RUN)' ./tests/integration
	$(RACE) KUBERAY_VERSION=$(OLDEST_KUBERAY) go test -race -count=1 -timeout 20m -run '$(RUN)' ./tests/integration

assets: need-go $(if $(KUBEBUILDER_ASSETS),,$(if $(HAVE_CONDA),conda-k8s,$(BIN)/setup-envtest))

race-build: need-go
	CGO_ENABLED=1 go build -race -ldflags '$(LDFLAGS)' -o $(BIN)/rayguard-race .
