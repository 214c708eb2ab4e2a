# Runs the built commands with the real agents. It needs Linux, bubblewrap, tmux, git and Node.js, and
# installs from npm each agent that is not on PATH. `make e2e AGENTS=claude` takes one agent.
AGENTS ?= opencode,kilo,claude,codex,gemini

.PHONY: e2e
e2e:
	go test -tags e2e -count=1 -timeout 60m -v ./cmd/trust/e2e -args -agents $(AGENTS)
