version: "2"
run:
  build-tags: [e2e, oracle, stress, upgrade]
linters:
  enable: [errorlint, forbidigo, misspell, nilerr, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*os.File).Close
        - (*os.Root).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*net.TCPConn).Close
        - (*net.conn).Close
        - golang.org/x/sys/unix.Close
        - (io.Closer).Close
        - (io.ReadCloser).Close
    forbidigo:
      forbid:
        - pattern: '^(os\.(L?[sS]tat|Open.*|Read.*|DirFS|Get.*|LookupEnv|Environ|ExpandEnv|TempDir|User.*Dir|Executable|Hostname)|filepath\.(Abs|EvalSymlinks|Glob|Walk.*)|time\.(Now|Since|Until)|statefile\.(Open|ReadUnrecorded)|user\.[A-Z].*|(unix|syscall)\.(Open.*|.*[sS]tat(x|at)?|Get.*|Read.*))$'
          msg: a repeated decision must see all that it rests on; read through internal/inputs, statefile.Read or the snapshot
    misspell:
      locale: ""
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^(trust|lockfile|verify/(advisory|allowlist|internal/(liststore|match|osv|publishers))|internal/(gitfile|private|safetext|settings|toolpin))/
      # These are no part of a check, or are run anew before each repeat.
      - linters: [forbidigo]
        path: (_test\.go|^verify/allowlist/.*/.*|^verify/internal/osv/build\.go|^trust/(approve|receipts|diff.*|pins_(lock|verify))\.go|^trust/internal/(revision/.*|repeat/build_.*|snapshot/(place|source|rewalk|identity_.*|folder_.*)\.go))$
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
