version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, gosec, lll, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    gocritic:
      enabled-checks: [initClause]
      disabled-checks: [appendAssign]
    lll:
      line-length: 140
      tab-width: 4
  exclusions:
    rules:
      # Tests start programs, call their own servers and make up data.
      - path: (_test\.go|^e2e/|^servers/|^internal/testkit/|^examples/demo/)
        linters: [gosec]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ehs/ehs]
