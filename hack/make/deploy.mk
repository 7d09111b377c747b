##@ Install without OLM

KUBECTL ?= kubectl
DEPLOY = KUBECTL=$(KUBECTL) IMG=$(IMG) hack/deploy.sh

.PHONY: install uninstall deploy undeploy deploy-with-webhooks undeploy-with-webhooks
install: $(BIN)/kustomize ## Install the CRDs.
	@$(DEPLOY) install

uninstall: $(BIN)/kustomize ## Remove the CRDs, and with them every policy and RayAccess.
	@$(DEPLOY) uninstall

deploy: install ## Run IMG in the cluster without webhooks, and so without TLS.
	@$(DEPLOY) deploy

undeploy: $(BIN)/kustomize ## Remove what deploy made, except the CRDs.
	@$(DEPLOY) undeploy

deploy-with-webhooks: install ## Run IMG with its webhooks. Needs OpenShift's service-ca, or cert-manager.
	@$(DEPLOY) deploy-with-webhooks

undeploy-with-webhooks: $(BIN)/kustomize ## Remove what deploy-with-webhooks made, except the CRDs.
	@$(DEPLOY) undeploy

##@ Release

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Where the archives will be served, for the krew manifest.
RELEASE_URL ?= https://github.com/rayguard/rayguard/releases/download/v$(VERSION)
RELEASE_FLAGS ?= -trimpath

.PHONY: release test-release
release: need-go conda-helm conda-syft $(BIN)/kustomize ## Write archives of both programs, their SBOMs, a krew manifest, the chart and an install manifest to dist/.
	IMG=$(IMG) VERSION=$(VERSION) RELEASE_URL=$(RELEASE_URL) LDFLAGS='$(LDFLAGS)' RELEASE_FLAGS='$(RELEASE_FLAGS)' hack/release.sh $(PLATFORMS)

# Without -trimpath, the packages that are already compiled serve.
test-release: ## Install both programs outside the checkout, from an archive and from git, and run them.
	@$(MAKE) --no-print-directory release PLATFORMS=$$(go env GOOS)/$$(go env GOARCH) RELEASE_FLAGS=
	IMG=$(IMG) VERSION=$(VERSION) hack/test-release.sh
