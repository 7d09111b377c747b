VERSION ?= 0.4.0
# No image is published. Point this at a registry of your own.
IMAGE_TAG_BASE ?= registry.example/rayguard
IMG ?= $(IMAGE_TAG_BASE):v$(VERSION)
BUNDLE_IMG ?= $(IMAGE_TAG_BASE)-bundle:v$(VERSION)
CATALOG_IMG ?= $(IMAGE_TAG_BASE)-catalog:v$(VERSION)
SCORECARD_IMG ?= $(IMAGE_TAG_BASE)-scorecard:v$(VERSION)

export ROOT := $(CURDIR)
# Absolute, since the tools are built from their own folders.
override BIN := $(abspath $(or $(BIN),bin))
export BIN
export CGO_ENABLED := 0
LDFLAGS = -s -w -X github.com/rayguard/rayguard/internal/shared/version.release=v$(VERSION)

SHELL := /usr/bin/env bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^##@/ {printf "\n%s\n", substr($$0, 5)} /^[a-z0-9-]+:.*## / {printf "  %-24s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

##@ Develop

.PHONY: demo
demo: need-go conda-k8s conda-ray $(BIN)/kuberay-operator build ## Show rayguard at work on this machine. Takes CLUSTER=file and KEEP=1.
	@go build -o $(BIN)/demo ./hack/demo
	@KUBEBUILDER_ASSETS=$(BIN)/env/k8s/bin $(BIN)/demo $(if $(CLUSTER),--cluster "$(CLUSTER)") $(if $(filter-out 0,$(KEEP)),--keep)

.PHONY: build
build: need-go ## Build bin/rayguard and bin/kubectl-rayguard.
	@echo "Building rayguard"
	@go build -ldflags '$(LDFLAGS)' -o $(BIN)/ . $(wildcard ./cmd/*)

.PHONY: run
run: build ## Run the operator here, without webhooks, against the current kubeconfig.
	ENABLE_WEBHOOKS=false POD_NAMESPACE=$${POD_NAMESPACE:-rayguard-system} RELATED_IMAGE_RAYGUARD=$(IMG) \
		$(BIN)/rayguard operator --health-probe-bind-address=127.0.0.1:8081

.PHONY: generate
generate: $(BIN)/controller-gen ## Generate the DeepCopy methods.
	$(BIN)/controller-gen object paths=./api/...

.PHONY: manifests
manifests: $(BIN)/controller-gen ## Generate the CRDs, the ClusterRole and the webhook definitions.
	$(BIN)/controller-gen crd rbac:roleName=rayguard-operator webhook paths='./api/...;./controllers/...;./internal/operator/admission/...' \
		output:crd:artifacts:config=config/crd/bases

CHART := charts/rayguard
.PHONY: chart
chart: manifests $(BIN)/kustomize ## Generate the chart's CRDs, RBAC, webhooks and Deployment from config/.
	rm -rf $(CHART)/crds $(CHART)/files && mkdir $(CHART)/files
	cp -r config/crd/bases $(CHART)/crds
	cp config/with-webhooks/cert-manager/certificate.yaml $(CHART)/files/cert-manager.yaml
	$(BIN)/kustomize build config/with-webhooks/common >$(CHART)/files/operator.yaml

.PHONY: docs
docs: $(BIN)/crd-ref-docs ## Generate the reference pages that come from the code.
	$(BIN)/crd-ref-docs --source-path api --config hack/docs/api.yaml --renderer markdown --output-path docs/reference/api.md --log-level error
	go run ./hack/docs

.PHONY: lint
lint: $(BIN)/golangci-lint ## Run golangci-lint and go vet on all code.
	$(BIN)/golangci-lint run
	go vet -tags e2e,olm,openshift,kueue,matrix,browser ./...
	cd hack/tools/netpol && $(BIN)/golangci-lint run && go vet .

.PHONY: verify
verify: ## Fail if a generated file is stale.
	@hack/verify.sh

include hack/make/test.mk hack/make/olm.mk hack/make/deploy.mk hack/make/tools.mk
