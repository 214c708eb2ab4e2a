# Runs the built commands with the real agents. It needs Linux, bubblewrap, tmux, git and Node.js, and
# installs from npm each agent that is not on PATH. `make e2e AGENTS=claude` takes one agent.
AGENTS ?= opencode,kilo,claude,codex,gemini

.PHONY: e2e
e2e:
	go test -tags e2e -count=1 -timeout 60m -v -skip 'TestTrace$(if $(SKIP),|$(SKIP))' ./cmd/trust/e2e -args -agents $(AGENTS)

# Runs each agent under strace, and fails on a workspace path that it asks for and trust does not read. Run it with each
# new release of an agent on PATH, then raise Traced in its manifest.
.PHONY: trace
trace: AGENTS = opencode,kilo,claude,codex,gemini,copilot
trace:
	go test -tags e2e -count=1 -timeout 60m -v -run TestTrace ./cmd/trust/e2e -args -agents $(AGENTS)
