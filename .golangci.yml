version: "2"
run:
  build-tags: [e2e, olm, openshift, kueue, matrix, browser]
  timeout: 20m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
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
    depguard:
      rules:
        # Only main imports a program from outside it.
        operator:
          files: ["**/api/**", "**/internal/**", "!**/internal/operator/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/controllers, desc: only main imports a program}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: only main imports a program}
        proxy:
          files: ["**/api/**", "**/internal/**", "**/controllers/**", "!**/internal/proxy/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/proxy, desc: only main imports a program}
        plugin:
          files: ["**/api/**", "**/internal/**", "**/controllers/**", "!**/internal/plugin/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: only main imports a program}
        small-programs:
          files: ["**/api/**", "**/internal/**", "**/controllers/**", "!**/internal/sidecar/**", "!**/internal/issuecert/**", "!**/internal/dashboardtls/**", "!**/internal/charthooks/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: only main imports a program}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: only main imports a program}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: only main imports a program}
          - {pkg: github.com/rayguard/rayguard/internal/charthooks, desc: only main imports a program}
        pure:
          files: ["**/internal/operator/plan/**", "**/internal/operator/status/**", "**/internal/operator/render/**", "**/internal/protect/policy/**", "**/internal/ray/rayspec/**", "**/internal/protect/findings/**", "**/internal/protect/admit/**", "**/internal/protect/reach/**", "**/internal/protect/isolation/**", "**/internal/protect/encryption/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/operator/cache, desc: these packages do no I/O}
          - {pkg: github.com/rayguard/rayguard/internal/operator/kuberay, desc: these packages do no I/O}
          - {pkg: github.com/rayguard/rayguard/internal/operator/apply, desc: these packages do no I/O}
          - {pkg: k8s.io/client-go, desc: these packages do no I/O}
        reading:
          files: ["**/internal/operator/cache/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/operator/render, desc: imports follow the phases}
          - {pkg: github.com/rayguard/rayguard/internal/operator/plan, desc: imports follow the phases}
          - {pkg: github.com/rayguard/rayguard/internal/protect/findings, desc: imports follow the phases}
        product:
          files: ["**/api/**", "**/cmd/**", "**/controllers/**", "**/internal/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/tests, desc: the product does not import test code}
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
