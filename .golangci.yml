version: "2"
run:
  build-tags: [e2e, olm, browser]
  timeout: 20m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - errchkjson
  - errorlint
  - gocyclo
  - gosec
  - misspell
  - nilerr
  - noctx
  - nolintlint
  - revive
  - unconvert
  settings:
    gocyclo:
      min-complexity: 25
    gosec:
      # Reading and running what the user names is these programs' job.
      excludes: [G204, G304]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
    # Tests use weak random numbers, throwaway tokens and unverified certificates on purpose.
    - path: _test\.go$
      linters: [gosec, errchkjson]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rayguard/rayguard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
