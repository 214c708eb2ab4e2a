ORACLE_FLAGS ?=

.PHONY: oracle oracle-others

# Asks the real OpenCode and Kilo for their effective rules, and compares them with ours. It takes minutes,
# so it is not part of CI. To check another release: make oracle ORACLE_FLAGS='-opencode=latest'
oracle:
	go test -tags oracle -count=1 -timeout 60m -v -run TestOracle ./trust/internal/adapter/opencode -args $(ORACLE_FLAGS)

# The same for what we assume of Claude Code's settings, Codex's rules files and Gemini CLI's legacy keys.
# It needs all three on PATH, and bubblewrap.
oracle-others:
	go test -tags oracle -count=1 -v -run TestOracle ./trust/internal/adapter/claude ./trust/internal/adapter/codex ./trust/internal/adapter/gemini
