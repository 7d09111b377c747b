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
        # Each program may import its own packages and the shared ones. Where allow and deny both match, the longer path wins.
        shared:
          files: ["**/internal/shared/**", "**/api/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/rayguard/rayguard/internal/shared
          deny: &programs
          - {pkg: github.com/rayguard/rayguard/controllers, desc: only main imports a program}
          - {pkg: github.com/rayguard/rayguard/internal, desc: only main imports a program}
        operator:
          files: ["**/controllers/**", "**/internal/operator/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/rayguard/rayguard/internal/operator
          - github.com/rayguard/rayguard/internal/shared
          deny:
          - {pkg: github.com/rayguard/rayguard/internal, desc: only main imports a program}
        proxy:
          files: ["**/internal/proxy/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/rayguard/rayguard/internal/proxy
          - github.com/rayguard/rayguard/internal/shared
          deny: *programs
        plugin:
          files: ["**/internal/plugin/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/rayguard/rayguard/internal/plugin
          - github.com/rayguard/rayguard/internal/shared
          deny: *programs
        one-package-programs:
          files: ["**/internal/sidecar/**", "**/internal/issuecert/**", "**/internal/dashboardtls/**", "**/internal/charthooks/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/rayguard/rayguard/internal/shared
          deny: *programs
        pure:
          files: ["**/internal/operator/plan/**", "**/internal/operator/status/**", "**/internal/operator/render/**", "**/internal/shared/policy/**", "**/internal/shared/rayspec/**", "**/internal/shared/findings/**", "**/internal/shared/review/**", "**/internal/shared/reach/**", "**/internal/shared/isolation/**", "**/internal/shared/encryption/**", "!$test"]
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
          - {pkg: github.com/rayguard/rayguard/internal/shared/findings, desc: imports follow the phases}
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
