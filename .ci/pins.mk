.PHONY: pins-real pins-bench

# Both fetch the real filesystem server from your npm registry. The first needs opencode, kilo and bwrap.
pins-real:
	go test ./cmd/trust -count=1 -timeout 30m -v -run 'TestRealServerUnderRealAgent|TestRealPlugin' -pins.real

pins-bench:
	go test ./cmd/trust -run '^$$' -bench PinnedServer -benchtime 21x
