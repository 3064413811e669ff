version: "2"
run:
  timeout: 20m
  build-tags: [lab]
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
  settings:
    depguard:
      rules:
        # Imports run one way: cmd, then controllers and webhooks, then internal, then apis.
        internal:
          files: ["**/internal/**"]
          deny:
          - pkg: atoll.dev/atoll/controllers
          - pkg: atoll.dev/atoll/webhooks
          - pkg: atoll.dev/atoll/test
        apis:
          files: ["**/apis/**"]
          deny:
          - pkg: atoll.dev/atoll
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
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [atoll.dev/atoll]
