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
        operator:
          files: ["**/controllers/**", "**/internal/operator/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy$, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy/, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: no program imports another}
        proxy:
          files: ["**/internal/proxy/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/controllers, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: no program imports another}
        plugin:
          files: ["**/internal/plugin/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/controllers, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy$, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy/, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: no program imports another}
        in-ray-pods:
          files: ["**/internal/issuecert/**", "**/internal/dashboardtls/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/controllers, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy$, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy/, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: no program imports another}
        sidecar:
          files: ["**/internal/sidecar/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/controllers, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy$, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/proxy/, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: no program imports another}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: no program imports another}
        shared:
          files: ["**/internal/shared/**", "**/api/**", "!$test"]
          deny:
          - {pkg: github.com/rayguard/rayguard/internal/sidecar, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/controllers, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/operator, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/proxy$, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/proxy/, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/plugin, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/issuecert, desc: shared code depends on no program}
          - {pkg: github.com/rayguard/rayguard/internal/dashboardtls, desc: shared code depends on no program}
        pure:
          files: ["**/internal/operator/plan/**", "**/internal/operator/status/**", "**/internal/operator/render/**", "**/internal/shared/policy/**", "**/internal/shared/findings/**", "**/internal/shared/review/**", "**/internal/shared/reach/**", "**/internal/shared/isolation/**", "**/internal/shared/encryption/**", "!$test"]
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
