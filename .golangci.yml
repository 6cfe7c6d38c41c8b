version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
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
