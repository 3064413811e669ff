version: "2"
run:
  timeout: 20m
  build-tags: [lab, kernel, slow, compat]
linters:
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errorlint
  - ginkgolinter
  - misspell
  - nolintlint
  - revive
  - unconvert
  - unparam
  - depguard
  - lll
  settings:
    lll:
      line-length: 120
      tab-width: 4
    depguard:
      rules:
        # Imports run one way: cmd, then controllers and webhooks, then internal, then apis.
        controllers:
          files: ["**/controllers/**", "**/webhooks/**"]
          deny:
          - pkg: atoll.dev/atoll/cmd
          - pkg: atoll.dev/atoll/test
          - {pkg: atoll.dev/atoll/internal/ctl, desc: "move what both need out of atollctl"}
          - pkg: atoll.dev/atoll/internal/sandbox
        internal:
          files: ["**/internal/**"]
          deny:
          - pkg: atoll.dev/atoll/cmd
          - pkg: atoll.dev/atoll/controllers
          - pkg: atoll.dev/atoll/webhooks
          - pkg: atoll.dev/atoll/test
        # Within internal, only atollctl and its sandbox know of each other.
        shared:
          files: ["**/internal/**", "!**/internal/ctl/**", "!**/internal/sandbox/**"]
          deny:
          - pkg: atoll.dev/atoll/internal/ctl
          - pkg: atoll.dev/atoll/internal/sandbox
        public:
          files: ["**/apis/**", "**/registrar/**"]
          allow: [atoll.dev/atoll/apis, atoll.dev/atoll/internal/textfile]
          deny:
          - pkg: atoll.dev/atoll
          list-mode: lax
        # A decider is given facts and returns a result. It imports no client, nor any package of ours that does.
        deciders:
          files:
          - "**/controllers/member/importer/plan/*.go"
          - "**/internal/access/*.go"
          - "**/internal/consul/catalog/*.go"
          - "**/internal/endpoints/*.go"
          - "**/internal/export/*.go"
          - "**/internal/export/withdrawal/*.go"
          - "**/internal/keys/*.go"
          - "**/internal/membership/*.go"
          - "**/internal/names/*.go"
          - "**/internal/network/*.go"
          - "**/internal/network/datapath/*.go"
          - "**/internal/network/datapath/probes/*.go"
          - "**/internal/network/election/*.go"
          - "**/internal/network/ingress/*.go"
          - "**/internal/network/proxy/listeners/*.go"
          - "**/internal/network/proxy/replicas/*.go"
          - "**/internal/problem/*.go"
          - "**/internal/serviceimport/**"
          - "**/internal/typo/*.go"
          list-mode: lax
          allow:
          - atoll.dev/atoll/apis/v1alpha1$
          - atoll.dev/atoll/internal/access$
          - atoll.dev/atoll/internal/consul/catalog$
          - atoll.dev/atoll/internal/endpoints$
          - atoll.dev/atoll/internal/kube/encoded$
          - atoll.dev/atoll/internal/export$
          - atoll.dev/atoll/internal/export/withdrawal$
          - atoll.dev/atoll/internal/keys$
          - atoll.dev/atoll/internal/membership$
          - atoll.dev/atoll/internal/names$
          - atoll.dev/atoll/internal/network$
          - atoll.dev/atoll/internal/network/datapath$
          - atoll.dev/atoll/internal/network/election$
          - atoll.dev/atoll/internal/network/ingress$
          - atoll.dev/atoll/internal/network/proxy/listeners$
          - atoll.dev/atoll/internal/network/proxy/replicas$
          - atoll.dev/atoll/internal/problem$
          - atoll.dev/atoll/internal/serviceimport
          - atoll.dev/atoll/internal/typo$
          deny:
          - {pkg: atoll.dev/atoll, desc: "a decider imports only other deciders"}
          - {pkg: sigs.k8s.io/controller-runtime, desc: "a decider imports no client"}
          - {pkg: k8s.io/client-go, desc: "a decider imports no client"}
          - {pkg: github.com/hashicorp/consul, desc: "a decider imports no client"}
          - {pkg: github.com/vishvananda/netlink, desc: "a decider imports no client"}
          - {pkg: github.com/google/nftables, desc: "a decider imports no client"}
          - {pkg: net/http, desc: "a decider imports no client"}
    revive:
      rules:
      - name: exported
      - name: package-comments
      - name: unused-parameter
      - name: var-naming
      - name: indent-error-flow
      - name: superfluous-else
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
    - linters: [lll]
      source: '^\s*// \+kubebuilder' # A marker cannot be wrapped.
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [atoll.dev/atoll]
