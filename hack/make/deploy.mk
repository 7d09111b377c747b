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
