ORACLE_FLAGS ?=

.PHONY: oracle

# Asks the real OpenCode and Kilo for their effective rules, and compares them with ours. It takes minutes,
# so it is not part of CI. To check another release: make oracle ORACLE_FLAGS='-opencode=latest'
oracle:
	go test -tags oracle -count=1 -timeout 60m -v -run TestOracle ./trust/internal/agent/opencode -args $(ORACLE_FLAGS)

# The same for what we assume of Codex's rules files and Gemini CLI's legacy keys. It needs both on PATH, and bubblewrap.
.PHONY: oracle-codex-gemini
oracle-codex-gemini:
	go test -tags oracle -count=1 -v -run TestOracle ./trust/internal/agent/codex ./trust/internal/agent/gemini
