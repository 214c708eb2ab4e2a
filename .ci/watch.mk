.PHONY: bench-watch

# Delay, idle CPU and memory of `trust watch`, on a small tree and on one of 100,000 files. Linux only.
bench-watch:
	go test ./cmd/trust -run '^$$' -bench Watch -benchtime 30x
