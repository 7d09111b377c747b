##@ Test

# The integration suite runs on the CRDs of the newest and the oldest KubeRay that we support.
OLDEST_KUBERAY := v1.4.0
# These need fields that the oldest CRDs lack, or a check that only those lack.
NEWEST_ONLY := KubeRaysSamples|EditsOfTheSpec|BringTheirOwn|SharedProxyKeeps|RaysToken
OLDEST_ONLY := OnKubeRay14
# These depend most on what KubeRay's CRDs keep and default. RUN=. runs all the others too, as the weekly workflow does.
ON_BOTH_CRDS := EveryProblem|Ordinary|ApplyingAgain|Autoscalers|OwnersAddresses|OwnedCluster|Migrat|PluginAudits|Preview|NewPodsFollow|ReadyNeeds|Examples
# The API servers that the tests start inherit GOGC, and then spend much less time collecting garbage.
INTEGRATION = GOGC=300 go test -count=1 -timeout 30m ./tests/integration
HAVE_CONDA := $(shell command -v micromamba mamba conda)
# etcd, kube-apiserver and kubectl come from KUBEBUILDER_ASSETS, or else from conda-forge, or else from setup-envtest.
ASSETS = $(or $(KUBEBUILDER_ASSETS),$(if $(HAVE_CONDA),$(BIN)/env/k8s/bin,$$($(BIN)/setup-envtest use 1.34.x --bin-dir $(BIN)/envtest -p path)))
RACE = KUBEBUILDER_ASSETS="$(ASSETS)" RAYGUARD_BINARY=$(BIN)/rayguard-race

.PHONY: test test-unit test-integration test-oldest-kuberay cover assets race-build
test: bundle-validate test-unit test-integration ## Validate the bundle, and run the unit and integration tests.

test-unit: need-go ## Run the unit tests, with the race detector.
	CGO_ENABLED=1 go test -race $$(go list ./... | grep -v /tests/integration)

test-integration: assets conda-s3 race-build $(BIN)/kuberay-operator ## Run the tests on a real API server. RUN=regexp picks some.
	@echo 'Running the integration suite, which takes a few minutes'
	$(RACE) $(INTEGRATION) -run '$(RUN)' -skip '$(OLDEST_ONLY)'

test-oldest-kuberay: assets conda-s3 build $(BIN)/kuberay-operator ## Run some of them again on the CRDs of the oldest KubeRay.
	KUBEBUILDER_ASSETS="$(ASSETS)" KUBERAY_VERSION=$(OLDEST_KUBERAY) $(INTEGRATION) -run '$(or $(RUN),$(OLDEST_ONLY)|$(ON_BOTH_CRDS))' -skip '$(NEWEST_ONLY)'

COVER := $(BIN)/cover
PRODUCT = $$(go list . ./cmd/... ./controllers/... ./internal/... | paste -sd, -)
cover: assets conda-s3 $(BIN)/kuberay-operator ## Report the coverage of the unit and integration tests, with the programs that they start.
	rm -rf $(COVER) && mkdir -p $(COVER)/data
	go build -cover -coverpkg $(PRODUCT) -ldflags '$(LDFLAGS)' -o $(COVER)/ . ./cmd/...
	go test -count=1 -cover -coverpkg $(PRODUCT) ./internal/... -args -test.gocoverdir=$(COVER)/data >/dev/null
	KUBEBUILDER_ASSETS="$(ASSETS)" RAYGUARD_BINARY=$(COVER)/rayguard PLUGIN_BINARY=$(COVER)/kubectl-rayguard COVER_DIR=$(COVER)/data $(INTEGRATION) -run '$(RUN)'
	@go tool covdata percent -i $(COVER)/data
	@go tool covdata textfmt -i $(COVER)/data -o $(COVER)/profile.out
	@go tool cover -func $(COVER)/profile.out | tail -n 1
	@echo "To see the lines: go tool cover -html $(COVER)/profile.out"

assets: need-go $(if $(KUBEBUILDER_ASSETS),,$(if $(HAVE_CONDA),conda-k8s,$(BIN)/setup-envtest))

race-build: build
	CGO_ENABLED=1 go build -race -ldflags '$(LDFLAGS)' -o $(BIN)/rayguard-race .

.PHONY: test-browser test-alerts fuzz bench
test-browser: build assets conda-ray $(BIN)/provider/provider.js ## Sign in with Chromium (on PATH, or CHROMIUM) to a real Ray. Screenshots go to artifacts/.
	KUBEBUILDER_ASSETS="$(ASSETS)" go test -count=1 -tags browser -run '$(RUN)' ./tests/browser

PROMTOOL ?= promtool
test-alerts: ## Check the alert rules with promtool (on PATH, or PROMTOOL).
	PROMTOOL=$(PROMTOOL) hack/test-alerts.sh

FUZZTIME ?= 30s
# By default, shrinking one large input may take a minute, and so the whole run.
fuzz: need-go ## Fuzz each parser for FUZZTIME.
	grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$${file%/*}"; done

bench: build assets conda-ray conda-node conda-nginx $(BIN)/oauth2-proxy ## Measure the operator and the proxy (Linux). BENCH_FLAGS=--help lists its options.
	@go build -o $(BIN)/bench ./tests/bench
	@KUBEBUILDER_ASSETS="$(ASSETS)" $(BIN)/bench $(BENCH_FLAGS)

SANDBOX := hack/sandbox/sandbox.sh
# The tests limit by themselves how many run at once.
E2E_ARGS = -test.v -test.timeout 40m -test.parallel 100 -test.run '$(RUN)'
# The release that the upgrade test starts from.
RELEASED_COMMIT := 8b47ac7
RELEASED_VERSION := 0.3.0
RELEASED_IMG ?= $(IMAGE_TAG_BASE):v$(RELEASED_VERSION)
E2E_ENV = IMG=$(IMG) SCORECARD_IMG=$(SCORECARD_IMG) RELEASED_IMG=$(RELEASED_IMG) VERSION=$(VERSION) RELEASED_VERSION=$(RELEASED_VERSION)
SANDBOX_ENV = $(E2E_ENV) RAY_IMAGE=sandbox.test/ray:local KUBERAY_IMAGE=sandbox.test/kuberay:local TRAEFIK_IMAGE=sandbox.test/traefik:local INTERNET_ADDRESS=203.0.113.10:6443 \
	SCORECARD_FLAGS='--untar-image sandbox.test/busybox:local --storage-image sandbox.test/busybox:local'
# Both must be given: a KUBECONFIG that is merely set must not send the tests to someone's cluster.
OWN_CLUSTER := $(and $(KUBECONFIG),$(filter-out file,$(origin IMG)))

.PHONY: e2e e2e-tools released sandbox sandbox-down sandbox-images
# On a cluster of your own: make e2e KUBECONFIG=... IMG=... RELEASED_IMG=... SCORECARD_IMG=... INTERNET_ADDRESS=...
# Use a disposable one, because the suite installs KubeRay, the Gateway API, Traefik and rayguard, and leaves them there.
# RELEASED_IMG is the image of the last release, which the sandbox builds from git history.
# INTERNET_ADDRESS is the IPv4 address and port of a server of yours outside the private ranges, for the test of egress rules.
# RAY_IMAGE, KUBERAY_IMAGE and TRAEFIK_IMAGE replace the upstream images. .github/workflows/e2e-kind.yaml does this on kind.
e2e: e2e-tools $(if $(OWN_CLUSTER),,sandbox-images) ## Test on real pods: in the sandbox (Linux, root), or on KUBECONFIG with IMG.
	go test -count=1 -tags e2e -run '$(RUN)' ./tests/compat
	$(if $(OWN_CLUSTER),$(E2E_ENV),$(SANDBOX_ENV) $(SANDBOX) with) $(BIN)/e2e.test $(E2E_ARGS)

.PHONY: e2e-upgrade-first
e2e-upgrade-first: ## Test the upgrade from release 0.1, where e2e starts from the last one.
	$(MAKE) e2e RUN='Upgrade|Released' RELEASED_COMMIT=58c9ece RELEASED_VERSION=0.1.0

sandbox: $(BIN)/provider/provider.js ## Follow the tutorial in the sandbox (Linux, root), and leave it running.
	@$(MAKE) --no-print-directory test-matrix ROWS=manual RUN=TestManual/Tutorial KEEP=1
	@printf '%s\n' "" "The sandbox is up, with the Ray cluster demo in the namespace team-a." \
		"  $(SANDBOX) browse       # sign in as alice, with any password" \
		"  $(SANDBOX) enter bash   # a shell with kubectl, the plugin and ray" \
		"  make sandbox-down"

sandbox-down: ## End the sandbox.
	$(SANDBOX) down

released: need-go
	@hack/released.sh $(RELEASED_COMMIT) $(RELEASED_VERSION)

e2e-tools: build released conda-k8s conda-ray conda-s3 conda-helm $(BIN)/kustomize $(BIN)/operator-sdk $(BIN)/provider/provider.js
	@go mod download github.com/ray-project/kuberay/ray-operator sigs.k8s.io/gateway-api github.com/operator-framework/api
	go test -c -tags e2e -o $(BIN)/e2e.test ./tests/e2e

sandbox-images: build released image-tool conda-k8s conda-ray conda-node $(BIN)/kuberay-operator $(BIN)/netpol $(BIN)/scorecard-test
	@$(SANDBOX) prepare
	@go build -ldflags '$(LDFLAGS)' -o $(BIN)/rayguard-scorecard ./tests/scorecard
	@$(SANDBOX_ENV) hack/sandbox/images.sh build

.PHONY: bench-pods
bench-pods: e2e-tools sandbox-images ## Measure what rayguard costs real Ray pods, in the sandbox. RUN=regexp picks some parts.
	$(SANDBOX_ENV) $(SANDBOX) with $(BIN)/e2e.test -test.v -test.timeout 60m -test.run '^$$' -test.bench 'Pods/$(RUN)' -test.benchtime 1x

.PHONY: e2e-kueue
e2e-kueue: e2e-tools sandbox-images $(BIN)/kueue ## Test beside Kueue, in the sandbox.
	go test -c -tags e2e,kueue -o $(BIN)/e2e-kueue.test ./tests/e2e
	$(BIN)/image --layout $(BIN)/images/kueue --name sandbox.test/kueue:local --arch $$(go env GOARCH) --add $(BIN)/kueue=/manager --user 65532
	trap 'rm -rf $(BIN)/images/kueue' EXIT; $(SANDBOX_ENV) KUEUE_IMAGE=sandbox.test/kueue:local $(SANDBOX) with $(BIN)/e2e-kueue.test -test.v -test.timeout 30m -test.run TestKueue

.PHONY: test-matrix e2e-redis e2e-published-tools e2e-kustomize e2e-cert-manager e2e-front-door e2e-manual
ROWS ?= oldest middle two-nodes dual-stack
# hack/matrix.sh has the rows. .github/workflows says which targets run weekly.
test-matrix: build image-tool conda-k8s conda-ray conda-node conda-helm $(BIN)/kustomize $(BIN)/kuberay-operator $(BIN)/netpol ## Test on other stacks, in the sandbox. ROWS picks some.
	@$(SANDBOX) prepare
	@go mod download github.com/ray-project/kuberay/ray-operator sigs.k8s.io/gateway-api github.com/operator-framework/api
	@go test -c -tags e2e,matrix -o $(BIN)/e2e-matrix.test ./tests/e2e
	@$(SANDBOX_ENV) RAY_VERSION=$(RAY_VERSION) RUN='$(RUN)' hack/matrix.sh $(ROWS)

e2e-redis: ## Test GCS fault tolerance with Redis under the strict sample, in the sandbox.
	$(MAKE) test-matrix ROWS=redis

e2e-published-tools: $(BIN)/provider/provider.js ## Test Jupyter and TensorBoard in Chromium and Firefox, in the sandbox.
	$(MAKE) test-matrix ROWS=tools

e2e-kustomize: ## Test make deploy and make undeploy, in the sandbox.
	$(MAKE) test-matrix ROWS=installs

# CERT_MANAGER_BIN must hold cert-manager's programs controller and cainjector, and as crds a copy of its folder deploy/crds.
e2e-cert-manager: ## Test the chart, kustomize and install.yaml with the cert-manager in CERT_MANAGER_BIN, in the sandbox.
	$(MAKE) release PLATFORMS=
	$(MAKE) test-matrix ROWS=cert-manager CERT_MANAGER_BIN=$(abspath $(CERT_MANAGER_BIN))

e2e-front-door: $(BIN)/skipper $(BIN)/provider/provider.js ## Test Traefik's wildcard routes, Skipper and the load balancer, in the sandbox.
	$(MAKE) test-matrix ROWS=front-door RUN='TestFrontDoors/$(RUN)'

e2e-manual: $(BIN)/provider/provider.js ## Run the commands of the README, the tutorial and the guides, in the sandbox.
	$(MAKE) test-matrix ROWS=manual

.PHONY: e2e-olm
OLM ?= $(if $(OLM_BIN),v0 v1,v0)
OLM_TEST = $(BIN)/e2e-olm.test -test.v -test.timeout 40m -test.run TestOLM
OLM_IN_SANDBOX = sandbox-images $(if $(filter v1,$(OLM)),$(BIN)/catalogd $(BIN)/operator-controller)
# On KUBECONFIG, it pushes the last release and this version, and tests install, upgrade and clean-up.
# OLM_BIN must hold static builds of OLM v0's olm, catalog and cpb, and of OpenShift's service-ca-operator.
e2e-olm: e2e-tools image-tool $(BIN)/opm $(if $(OLM_BIN),$(OLM_IN_SANDBOX)) ## Test under OLM: on KUBECONFIG, pushing to IMAGE_TAG_BASE, or in the sandbox with OLM_BIN. OLM=v0 or v1 picks one.
	go test -c -tags e2e,olm -o $(BIN)/e2e-olm.test ./tests/e2e
ifdef OLM_BIN
	@$(SANDBOX) prepare docker-registry
	for olm in $(OLM); do $(SANDBOX_ENV) OLM_BIN=$(abspath $(OLM_BIN)) $(SANDBOX) with hack/sandbox/olm.sh $$olm $(OLM_TEST)$$olm; done
else
	@[[ -n "$(KUBECONFIG)" && $(origin IMAGE_TAG_BASE) != file ]] || { echo "Set KUBECONFIG and IMAGE_TAG_BASE for a cluster with OLM, or OLM_BIN for the sandbox." >&2; exit 1; }
	$(E2E_ENV) IMAGE_TAG_BASE=$(IMAGE_TAG_BASE) OPM_IMG=$(OPM_IMG) $(OLM_TEST)$(OLM)
endif

.PHONY: e2e-openshift
OPENSHIFT_TEST = CODEFLARE_SDK=$(abspath $(CODEFLARE_SDK)) $(BIN)/e2e-openshift.test -test.v -test.timeout 40m -test.run 'TestOpenShift/$(RUN)'
# CODEFLARE_SDK is the folder that holds the package codeflare_sdk.
# OPENSHIFT_BIN must hold static builds of openshift-router and service-ca-operator, and as haproxy a copy of the router's folder images/router/haproxy.
# On KUBECONFIG, it installs KubeRay and the chart, so use a disposable cluster. It then needs these too:
#   RAY_IMAGE                  an image with Ray 2.54.0 and Python 3.11 that works as any user
#   SHARD_LABEL, SHARD_DOMAIN  the label, as KEY=VALUE, and the domain of a router shard, whose certificate is from the default router's CA
e2e-openshift: e2e-tools conda-codeflare $(if $(OPENSHIFT_BIN),sandbox-images) ## Test with OpenShift's router and service-ca: on KUBECONFIG with IMG, or in the sandbox with OPENSHIFT_BIN.
	@[[ -d "$(CODEFLARE_SDK)/codeflare_sdk" ]] || { echo "Set CODEFLARE_SDK to the folder that holds the package codeflare_sdk." >&2; exit 1; }
	go test -c -tags e2e,openshift -o $(BIN)/e2e-openshift.test ./tests/e2e
ifdef OPENSHIFT_BIN
	@$(SANDBOX) prepare curl liblua5.3-0 libopentracing-c-wrapper0
	@hack/debian-program.sh haproxy /usr/sbin/haproxy
	$(SANDBOX_ENV) OPENSHIFT_BIN=$(abspath $(OPENSHIFT_BIN)) $(SANDBOX) with hack/sandbox/openshift.sh env $(OPENSHIFT_TEST)
else
	@[[ -n "$(OWN_CLUSTER)" ]] || { echo "Set KUBECONFIG and IMG for an OpenShift cluster, or OPENSHIFT_BIN for the sandbox." >&2; exit 1; }
	$(E2E_ENV) $(OPENSHIFT_TEST)
endif
