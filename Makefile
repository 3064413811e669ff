# Run `make help` for the targets.
SHELL := bash
.DEFAULT_GOAL := help

KUBERNETES_VERSION := 1.34.3
ETCD_VERSION := 3.4.16
GOLANGCI_LINT_VERSION := 2.12.2
CONSUL_VERSION := 1.7.3
HELM_VERSION := 4.2.0
HELM3_VERSION := 3.19.0
BUF_VERSION := 1.66.0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= localhost/atoll

BIN := $(CURDIR)/bin
TOOL := go tool -modfile=hack/tools/go.mod
MICROMAMBA := $(shell command -v micromamba)
CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

# The clusters of a test take the versions in KUBERNETES in turn: the leader the first, east the next, and so on.
COMMA := ,
OTHER_KUBERNETES := $(patsubst %,bin/kubernetes-%,$(subst $(COMMA), ,$(KUBERNETES)))
ifdef KUBERNETES
export KUBEBUILDER_ASSETS := $(subst $() ,:,$(OTHER_KUBERNETES:%=$(CURDIR)/%/bin))
endif

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/atoll and bin/atollctl.
	go build -o bin/ ./cmd/...

.PHONY: image
image: ## Build the image for amd64 and arm64, as archives in dist/: make image [IMAGE=name].
	go run ./hack/release --version $(VERSION) image $(IMAGE) $(ARGS)

.PHONY: push
push: ## Push it to a registry instead: make push IMAGE=registry.example.com/atoll.
	go run ./hack/release --version $(VERSION) image $(IMAGE) --push $(ARGS)

.PHONY: dist
dist: ## Build archives of atollctl for Linux, macOS and Windows in dist/.
	go run ./hack/release --version $(VERSION) dist $(ARGS)

.PHONY: demo
demo: build assets ## Start a leader and two members, export a Service, fail a gateway, and clean up.
	@go run ./test/demo

.PHONY: sandbox
sandbox: build assets ## Start the same set in .sandbox, and leave it running until Ctrl-C. ARGS=--help lists the options.
	@bin/atollctl sandbox up --dir .sandbox $(ARGS)

# The suites on API servers mostly wait, so they run side by side, and the unit tests take the time that is left over.
# Each process of the integration suite has a sandbox of its own.
PROCS ?= 3
# The proxy's data plane is among them, since its tests have real timeouts, and can fail on what is left over.
SUITES := ./test/integration ./test/consul ./test/registry ./test/platforms ./controllers/proxy/dataplane
GO_TEST := go test -race -vet=off -count=1 -timeout 30m
GINKGO := go run github.com/onsi/ginkgo/v2/ginkgo --race --vet=off --timeout 30m
RACE_BINARIES := ATOLL_TEST_BINARIES=$(BIN)/race

.PHONY: test
test: assets bin/helm bin/consul bin/promtool ## Test every feature, on real API servers and with the race detector. It needs no root. KUBERNETES=1.31.4 takes another version, and KUBERNETES=1.31.4,1.34.3 mixes them.
	@$(MAKE) --no-print-directory --keep-going --jobs 3 test-integration test-sources test-unit

.PHONY: test-unit
test-unit: bin/helm bin/promtool race-binaries ## The rest of `make test`, which starts no API server.
	nice -n 19 $(GO_TEST) $$(go list ./... | grep -v $(SUITES:.%=-e '%$$'))

.PHONY: test-integration
test-integration: assets race-binaries ## The part that tests the controllers and atollctl: ARGS='--focus=gateway' PROCS=1.
	$(RACE_BINARIES) $(GINKGO) --procs $(PROCS) $(ARGS) ./test/integration

.PHONY: test-sources
test-sources: assets bin/consul bin/helm race-binaries ## The part that tests the Consul sync, the leased registry, the platforms' rules and the proxy's data plane.
	$(RACE_BINARIES) $(GO_TEST) -p 1 ./test/consul ./test/registry ./test/platforms ./controllers/proxy/dataplane

# Linked once for all suites. A suite that is not told of them builds its own.
.PHONY: race-binaries
race-binaries:
	go build -race -buildvcs=false -ldflags=-w -o bin/race/ ./cmd/...

.PHONY: test-all
test-all: ## Run every tier, and go on after one fails. The last two need Linux and root.
	@failed=; for part in test test-slow explore simulate test-chaos fuzz compat e2e test-kernel; do \
		began=$$SECONDS; $(MAKE) --no-print-directory $$part || failed+=" $$part"; \
		echo "make $$part took $$((SECONDS - began)) s."; \
	done; [[ -z $$failed ]] || { echo "These failed, or could not run:$$failed"; exit 1; }

.PHONY: test-slow
test-slow: assets bin/consul ## Run the soaks, the long cases of what `make test` covers, and the docs' commands.
	@$(MAKE) --no-print-directory --keep-going --jobs 3 slow-integration slow-consul slow-registry slow-docs

.PHONY: slow-integration slow-consul slow-registry slow-docs
slow-integration: race-binaries
	$(RACE_BINARIES) $(GINKGO) --procs 2 --label-filter slow ./test/integration
slow-consul: race-binaries
	$(RACE_BINARIES) $(GO_TEST) ./test/consul -ginkgo.label-filter=slow
slow-registry: race-binaries
	$(RACE_BINARIES) $(GO_TEST) ./test/registry -run TestRegistry/ten_clients -leases 100
	go test -tags slow -count=1 -timeout 30m ./test/registry -run TestACrowd
slow-docs: assets bin/consul race-binaries
	$(RACE_BINARIES) $(GINKGO) --label-filter slow $(ARGS) ./test/docs

# It is one goroutine, which the race detector would only slow down.
.PHONY: explore
explore: ## Explore every order of events in the withdrawal protocol.
	go test -tags slow -count=1 ./internal/export/withdrawal

.PHONY: test-chaos
test-chaos: assets bin/consul race-binaries ## Run a short `make chaos` on each path, with the race detector.
	$(RACE_BINARIES) $(GO_TEST) -tags slow ./test/chaos -paths tunnel
	$(RACE_BINARIES) $(GO_TEST) -tags slow ./test/chaos -paths proxy

FUZZTIME ?= 10s

.PHONY: fuzz
fuzz: ## Run each fuzz target for a while: make fuzz FUZZTIME=10s.
	@set -e; grep -r -o --include '*_test.go' --exclude-dir bin '^func Fuzz[[:alnum:]_]*' . | while IFS=': ' read -r file _ target; do \
		echo "$$target in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$${file%/*}"; \
	done

.PHONY: lab
lab: lab-assets build bin/helm ## As root: start clusters of real nodes in .lab, until Ctrl-C. ARGS=--help lists the options.
	@go build -o bin/ ./test/e2e/cmd/lab && bin/lab --dir .lab $(ARGS)

.PHONY: e2e
e2e: lab-assets bin/helm bin/helm3 ## As root: test installs, upgrades and live traffic in the lab.
	go test -tags lab -count=1 ./test/datapath
	go test -tags lab -count=1 -timeout 0 -v ./test/e2e -ginkgo.v -ginkgo.timeout 3h $(ARGS)

LAB ?= --apart
# These specs want the source Pods' own addresses in DNS, which the Proxy path keeps from its peers.
BY_POD_ADDRESS := -ginkgo.skip 'ready endpoint addresses of all the backing pods' -ginkgo.skip 'headless service should return valid SRV'

.PHONY: conformance
conformance: lab-assets ## As root: run upstream's conformance suite in the lab, through tunnels. LAB=--as-found takes proxies, and LAB= a flat network.
	@mkdir -p dist && go build -o bin/ ./test/e2e/cmd/lab && go test -tags lab -c -o bin/conformance.test ./test/conformance
	cd dist && ../bin/lab $(LAB) -- ../bin/conformance.test -contexts east,west -project Atoll -version $(VERSION) -ginkgo.fail-on-empty \
		$(if $(filter --as-found cloud --cni=cloud proxy --paths=proxy,$(LAB)),$(BY_POD_ADDRESS)) $(ARGS)

.PHONY: test-kernel
test-kernel: lab-assets bin/kernel ## As root: test the datapath and the lab's start on Debian's kernel, in QEMU: WireGuard and cgroup v2.
	go test -tags lab,kernel -c -o bin/datapath.test ./test/datapath
	hack/vm bin/datapath.test -test.v -test.timeout 1h
	go build -o bin/ ./test/e2e/cmd/lab
	bin/lab --dir bin/kernel --only-leader --images $(BIN)/kernel/images.tar save-images
	hack/vm bin/lab --only-leader --images $(BIN)/kernel/images.tar -- bin/kubectl get nodes,pods -A -o wide

# The package is only unpacked. The kernel for clouds would be smaller, but it cannot mount this machine's files.
bin/kernel:
	@type -P qemu-system-x86_64 depmod busybox >/dev/null || { echo "On Debian: apt-get install qemu-system-x86 kmod busybox-static"; exit 1; }
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && apt-get download -qq $$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $$2 }')
	cd $@.new && dpkg-deb --extract linux-image-*.deb . && rm linux-image-*.deb && depmod --basedir . $$(ls lib/modules)
	mv $@.new $@

.PHONY: lab-assets
lab-assets:
	@[[ $$(uname) == Linux && $$(id -u) == 0 ]] || { echo "The lab cannot run here. It needs Linux, and root: it makes network namespaces and cgroups."; exit 1; }
	@[[ -x bin/kubernetes/bin/kubelet || -n "$(MICROMAMBA)" ]] || { echo "The lab takes Kubernetes from conda-forge: put micromamba on the PATH."; exit 1; }
	@[[ -x bin/kubernetes/bin/kubelet ]] || $(MAKE) --no-print-directory --always-make bin/kube-apiserver

SEED ?= 1
STEPS ?= 200
PATHS ?= tunnel

.PHONY: chaos
chaos: assets bin/consul ## Mix user actions with faults, and check the promise: make chaos PATHS=proxy SEED=n STEPS=n.
	go test -tags slow -count=1 -timeout 0 -v ./test/chaos -paths $(PATHS) -seed $(SEED) -steps $(STEPS)

FAULTS ?= 100000

# Each run is one goroutine at a time, which the race detector would only slow down.
.PHONY: simulate
simulate: ## Check the promise through many faults, in memory: make simulate SEED=n FAULTS=n.
	go test -C test/simulate -count=1 -timeout 0 -run TestSimulate -seed $(SEED) -faults $(FAULTS)

COMPAT := go test -tags compat -count=1 -timeout 0

.PHONY: compat
compat: compat-quick ## Also upgrade a set that each release has made, and watch that it loses nothing.
	$(COMPAT) ./test/compat -ginkgo.label-filter slow $(ARGS)

.PHONY: compat-quick
compat-quick: assets bin/consul bin/buf ## Check that all that each release offers its users is still there.
	$(COMPAT) ./test/compat/... -ginkgo.label-filter '!slow' $(ARGS)

.PHONY: mutants
mutants: assets bin/consul ## Take out one guard at a time, and see the simulation and the chaos suite fail.
	hack/mutants simulate
	hack/mutants chaos

.PHONY: bench
bench: assets bin/consul ## Measure speed and memory beside two baselines. ARGS=--help lists the options.
	@go run ./test/bench $(ARGS)

TAGS := compat,kernel,lab,slow

.PHONY: lint
lint: bin/golangci-lint ## Run golangci-lint and go vet, on the tests of every tier too.
	bin/golangci-lint run --build-tags $(TAGS) ./...
	go vet -tags $(TAGS) ./...

.PHONY: generate
generate: bin/buf ## Generate deepcopy functions, CRDs, RBAC, the webhook configuration, the registry's RPCs, the chart's manifests and the references.
	bin/buf generate --template apis/buf.gen.yaml
	$(TOOL) controller-gen object crd paths=./apis/v1alpha1 output:crd:dir=config/crd
	$(TOOL) controller-gen object paths=./internal/membership/about
	go run ./hack/crdlimits config/crd/*_*.yaml
	$(TOOL) controller-gen rbac:roleName=atoll-leader paths=./controllers/leader/... output:dir=config/leader
	$(TOOL) controller-gen rbac:roleName=atoll-member webhook paths='./controllers/member/...;./webhooks/...' output:dir=config/member
	$(TOOL) controller-gen rbac:roleName=atoll-agent paths=./controllers/agent/... output:dir=config/agent
	$(TOOL) controller-gen rbac:roleName=atoll-proxy paths=./controllers/proxy output:dir=config/proxy
	$(TOOL) controller-gen rbac:roleName=atoll-registry paths=./controllers/registry output:dir=config/registry
	$(TOOL) controller-gen rbac:roleName=atoll-consul-sync paths=./controllers/consul output:dir=config/consul-sync
	go run ./hack/keypolicy >config/member/keys-policy.yaml
	install -m 644 $$(go list -m -f '{{.Dir}}' sigs.k8s.io/mcs-api)/config/crd/*.yaml config/mcs/
	hack/chart
	$(TOOL) crd-ref-docs --log-level ERROR --config hack/api-reference.yaml --source-path apis/v1alpha1 --renderer markdown --output-path docs/api.md
	@# It links to aliases and to upstream's types, which have no section.
	perl -pi -e 's/\[(\w+)\]\(#(ip|cidr|dnslabel|nodename|clusterid|serviceimporttype|serviceexportconditionreason)\)/$$1/g' docs/api.md
	@$(MAKE) --no-print-directory build
	hack/reference >docs/cli.md

GENERATED_SUMS = find apis config docs internal/membership/about go.mod go.sum -type f -exec cksum {} + | sort

.PHONY: verify-generated
verify-generated: ## Fail if `make generate` or `go mod tidy` would change anything.
	@before=$$($(GENERATED_SUMS)) && $(MAKE) --no-print-directory generate && go mod tidy && \
		{ diff <(echo "$$before") <($(GENERATED_SUMS)) || { echo "Generated files were stale: commit the changes."; exit 1; }; }

.PHONY: assets
assets: $(OTHER_KUBERNETES) $(if $(KUBERNETES),bin/kube-apiserver,$(if $(KUBEBUILDER_ASSETS),,bin/kube-apiserver)) ## Provide kube-apiserver, etcd and kubectl in bin/, unless KUBEBUILDER_ASSETS is set.

bin/kube-apiserver:
	@mkdir -p bin
ifdef MICROMAMBA
	$(CONDA) $(BIN)/kubernetes kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd=$(ETCD_VERSION)
	ln -sf kubernetes/bin/{etcd,kubectl,kube-apiserver} bin/
else
	dir=$$($(TOOL) setup-envtest use $(basename $(KUBERNETES_VERSION)).x --bin-dir $(BIN)/kubernetes --print path) && \
		ln -sf "$$dir"/{etcd,kubectl,kube-apiserver} bin/
endif

bin/kubernetes-%:
	$(CONDA) $(CURDIR)/$@ kubernetes-server=$* etcd=$(ETCD_VERSION)

bin/helm3:
	$(CONDA) $(BIN)/charts3 kubernetes-helm=$(HELM3_VERSION)
	ln -sf charts3/bin/helm $@

bin/helm:
	@mkdir -p bin
ifdef MICROMAMBA
	$(CONDA) $(BIN)/charts kubernetes-helm=$(HELM_VERSION)
	ln -sf charts/bin/helm bin/
else
	GOBIN=$(BIN) go install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION)
endif

bin/consul:
	@mkdir -p bin
ifdef MICROMAMBA
	$(CONDA) $(BIN)/catalog consul=$(CONSUL_VERSION)
	ln -sf catalog/bin/consul bin/
else
	@command -v consul >/dev/null || { echo "Put consul on the PATH, or micromamba to fetch it."; exit 1; }
	ln -sf "$$(command -v consul)" bin/
endif

# conda-forge has none. Debian's package is only unpacked, since installing it would start a server.
bin/promtool:
	@mkdir -p bin
ifneq ($(shell command -v promtool),)
	ln -sf "$$(command -v promtool)" bin/
else
	@cd bin && apt-get download -qq prometheus || { echo "Put promtool on the PATH or, on Debian, run apt-get update."; exit 1; }
	cd bin && dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --touch --strip-components 3 ./usr/bin/promtool && rm prometheus_*.deb
endif

bin/buf:
	@mkdir -p bin
ifdef MICROMAMBA
	$(CONDA) $(BIN)/proto buf=$(BUF_VERSION)
	ln -sf proto/bin/buf bin/
else
	GOBIN=$(BIN) go install github.com/bufbuild/buf/cmd/buf@v$(BUF_VERSION)
endif

bin/golangci-lint:
	@mkdir -p bin
ifdef MICROMAMBA
	$(CONDA) $(BIN)/lint golangci-lint=$(GOLANGCI_LINT_VERSION)
	ln -sf lint/bin/golangci-lint bin/
else
	GOBIN=$(BIN) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif

.PHONY: clean
clean: ## Remove what was built and downloaded.
	if [ -d bin ]; then chmod -R u+w bin; fi
	rm -rf bin dist .sandbox .lab
