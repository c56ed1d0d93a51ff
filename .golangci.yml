version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    modernize:
      disable: [stringsbuilder]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-naming
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-declaration
    staticcheck:
      # The quick fixes are matters of taste, and one would undo !(x <= limit), which also catches NaN.
      checks: [all, -QF*, -ST1003]
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: starpu/internal/engine/
        text: dupSubExpr # in the pointer checks that cgo generates

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
