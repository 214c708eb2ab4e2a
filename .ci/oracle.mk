ORACLE_FLAGS ?=

.PHONY: oracle oracle-others oracle-parsers oracle-kilin

# Asks the real OpenCode and Kilo for their effective rules, and compares them with ours. It takes minutes,
# so it is not part of CI. To check another release: make oracle ORACLE_FLAGS='-opencode=latest'
oracle:
	go test -tags oracle -count=1 -timeout 60m -v -run TestOracle ./trust/internal/adapter/opencode -args $(ORACLE_FLAGS)

# The same for what we assume of Claude Code's settings, Codex's rules files and Gemini CLI's legacy keys.
# It needs all three on PATH, and bubblewrap.
oracle-others:
	go test -tags oracle -count=1 -v -run TestOracle ./trust/internal/adapter/claude ./trust/internal/adapter/codex ./trust/internal/adapter/gemini

# Holds our readers against the libraries that the agents use, on mutated files.
# For other files: make oracle-parsers ORACLE_FLAGS='-seed=2 -mutants=50000'
PEERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/trustgate-ci/parsers
oracle-parsers:
	install -D -m 644 trust/internal/parse/testdata/peers/package.json $(PEERS)/package.json
	npm install --silent --ignore-scripts --prefix $(PEERS)
	go test -tags oracle -count=1 -v -run TestOracle ./trust/internal/parse -args -modules=$(PEERS)/node_modules $(ORACLE_FLAGS)

# Asks the Kilin on your PATH which workflows it takes. It needs bubblewrap.
oracle-kilin:
	go test -tags oracle -count=1 -v -run TestOracle ./trust/internal/adapter/kilin
