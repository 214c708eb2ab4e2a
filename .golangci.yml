version: "2"
run:
  build-tags: [e2e, oracle, stress]
linters:
  enable: [errorlint, misspell, nilerr, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*os.File).Close
        - (io.Closer).Close
        - (io.ReadCloser).Close
    misspell:
      locale: ""
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
