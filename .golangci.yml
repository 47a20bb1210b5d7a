version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, gosec, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    gocritic:
      disabled-checks: [appendAssign]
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
