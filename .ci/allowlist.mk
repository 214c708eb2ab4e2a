.PHONY: bench-allowlist

# What a list of 5,000 entries adds to `trust check`.
bench-allowlist:
	go test ./cmd/trust-supply -run '^$$' -bench CheckWithAllowlist -benchtime 500x
