# Each tool is pinned in a module under hack/tools, and built into BIN when first needed.
# Where a tool shares a library with go.mod, keep both at the same version. Each extra version adds minutes to a cold run.

KUBERNETES_VERSION := 1.34.3
RAY_VERSION := 2.54.0
SDK_VERSION := v1.42.0
SDK := github.com/operator-framework/operator-sdk
SDK_FLAGS := -tags containers_image_openpgp \
	-ldflags '-s -w -X $(SDK)/internal/version.Version=$(SDK_VERSION) -X $(SDK)/internal/version.GitVersion=$(SDK_VERSION)'

# tool NAME,MODULE,PACKAGE,FLAGS
define tool
$(BIN)/$(1): hack/tools/$(2)/go.mod | need-go
	@echo "Building $(1), once; this can take a few minutes"
	@go build -C hack/tools/$(2) $(or $(4),-ldflags '-s -w') -o $$@ $(3) && touch $$@
endef

$(eval $(call tool,controller-gen,gen,sigs.k8s.io/controller-tools/cmd/controller-gen))
$(eval $(call tool,kustomize,gen,sigs.k8s.io/kustomize/kustomize/v5))
$(eval $(call tool,crd-ref-docs,gen,github.com/elastic/crd-ref-docs))
$(eval $(call tool,setup-envtest,gen,sigs.k8s.io/controller-runtime/tools/setup-envtest))
$(eval $(call tool,golangci-lint,lint,github.com/golangci/golangci-lint/v2/cmd/golangci-lint))
$(eval $(call tool,kuberay-operator,kuberay,github.com/ray-project/kuberay/ray-operator))
$(eval $(call tool,kueue,kueue,sigs.k8s.io/kueue/cmd/kueue))
$(eval $(call tool,skipper,skipper,github.com/zalando/skipper/cmd/skipper))
$(eval $(call tool,oauth2-proxy,peer,github.com/oauth2-proxy/oauth2-proxy/v7))
$(eval $(call tool,netpol,netpol,.))
$(BIN)/netpol: hack/tools/netpol/main.go
$(eval $(call tool,operator-sdk,sdk,$(SDK)/cmd/operator-sdk,$(SDK_FLAGS)))
$(eval $(call tool,scorecard-test,sdk,$(SDK)/images/scorecard-test,$(SDK_FLAGS)))
$(eval $(call tool,opm,sdk,github.com/operator-framework/operator-registry/cmd/opm,$(SDK_FLAGS)))
OLM_V1 := github.com/operator-framework/operator-controller/cmd
$(eval $(call tool,catalogd,olm,$(OLM_V1)/catalogd,-tags containers_image_openpgp))
$(eval $(call tool,operator-controller,olm,$(OLM_V1)/operator-controller,-tags containers_image_openpgp))

.PHONY: need-go conda-k8s conda-ray conda-node conda-nginx conda-s3 conda-helm conda-syft conda-codeflare
need-go:
	@command -v go >/dev/null || { echo "Install Go $$(sed -n 's/^go //p' go.mod) or later and put it on PATH: https://go.dev/doc/install" >&2; exit 1; }

conda-k8s:
	@hack/conda-env.sh $(BIN)/env/k8s kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd

# fastapi and the three after it are for Ray Serve. openai is the client that calls a model in the tests.
conda-ray:
	@hack/conda-env.sh $(BIN)/env/ray python=3.11 ray-default=$(RAY_VERSION) fastapi starlette uvicorn watchfiles openai

conda-node:
	@hack/conda-env.sh $(BIN)/env/node coredns traefik=3.7

conda-nginx:
	@hack/conda-env.sh $(BIN)/env/nginx nginx

# The OpenID Connect provider of the browser tests.
$(BIN)/provider/provider.js: $(wildcard tests/browser/provider/*)
	@hack/conda-env.sh $(BIN)/env/nodejs nodejs=22
	rm -rf $(@D) && cp -r tests/browser/provider $(@D) && rm $@
	cd $(@D) && PATH="$(BIN)/env/nodejs/bin:$$PATH" npm ci --ignore-scripts --no-audit --no-fund
	cp tests/browser/provider/provider.js $@

# The S3 server of the archive's tests.
conda-s3:
	@hack/conda-env.sh $(BIN)/env/s3 seaweedfs

conda-helm:
	@hack/conda-env.sh $(BIN)/env/helm kubernetes-helm=4.2

conda-syft:
	@hack/conda-env.sh $(BIN)/env/syft syft=1

# What the CodeFlare SDK imports.
conda-codeflare:
	@hack/conda-env.sh $(BIN)/env/codeflare python=3.11 ray-default=$(RAY_VERSION) 'python-kubernetes<35' rich pandas ipywidgets cryptography executing pydantic
