.PHONY: user-bench

# What an unrelated write to ~/.claude.json costs a watcher, beside a whole decision on the user's extensions.
user-bench:
	go test ./trust -run '^$$' -bench BusyFile
