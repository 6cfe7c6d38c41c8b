version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # A folder of internal/ imports only those below it. docs/architecture.md has the order.
    depguard:
      rules:
        output:
          files: ["**/internal/output/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
            - pkg: github.com/whystuck/whystuck/internal/source
            - pkg: github.com/whystuck/whystuck/internal/evidence
            - pkg: github.com/whystuck/whystuck/internal/kube
        analysis:
          files: ["**/internal/analysis/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/source
        fix:
          files: ["**/internal/fix/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/source
        simulate:
          files: ["**/internal/simulate/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/source
        source:
          files: ["**/internal/source/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
        evidence:
          files: ["**/internal/evidence/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
            - pkg: github.com/whystuck/whystuck/internal/source
        kube:
          files: ["**/internal/kube/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
            - pkg: github.com/whystuck/whystuck/internal/source
            - pkg: github.com/whystuck/whystuck/internal/evidence
        api:
          files: ["**/internal/api/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
            - pkg: github.com/whystuck/whystuck/internal/source
            - pkg: github.com/whystuck/whystuck/internal/evidence
            - pkg: github.com/whystuck/whystuck/internal/kube
        text:
          files: ["**/internal/text/**", "!$test"]
          deny:
            - pkg: github.com/whystuck/whystuck/internal/app
            - pkg: github.com/whystuck/whystuck/internal/output
            - pkg: github.com/whystuck/whystuck/internal/analysis
            - pkg: github.com/whystuck/whystuck/internal/fix
            - pkg: github.com/whystuck/whystuck/internal/simulate
            - pkg: github.com/whystuck/whystuck/internal/source
            - pkg: github.com/whystuck/whystuck/internal/evidence
            - pkg: github.com/whystuck/whystuck/internal/kube
            - pkg: github.com/whystuck/whystuck/internal/api
            - pkg: k8s.io/api/
    misspell:
      ignore-rules: [mosquitto]
    staticcheck:
      dot-import-whitelist:
        - github.com/whystuck/whystuck/internal/analysis/rules/ruletest
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/whystuck
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
