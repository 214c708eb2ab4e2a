# Measures trust check and trust hook beside their peers. It needs hyperfine, direnv, git, bubblewrap and GNU time.
.PHONY: bench
bench: build
	go run ./internal/dev/bench bin $(PARTS)
