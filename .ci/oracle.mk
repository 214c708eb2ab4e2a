ORACLE_FLAGS ?=

.PHONY: oracle

# Asks the real OpenCode and Kilo for their effective rules, and compares them with ours. It takes minutes,
# so it is not part of CI. To check another release: make oracle ORACLE_FLAGS='-opencode=latest'
oracle:
	go test -tags oracle -count=1 -timeout 60m -v -run TestOracle ./trust/internal/agent/opencode -args $(ORACLE_FLAGS)
