# Runs commands with the real programs under strace, and holds the files that they open against those that are covered.
# It needs strace, uv and just on PATH.
.PHONY: oracle-reach
RUNNERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/trustgate-ci/runners
oracle-reach:
	npm install --silent --prefix $(RUNNERS) pnpm@10 tsx@4 prettier@3 npm-run-all2@7
	PATH="$$PATH:$(RUNNERS)/node_modules/.bin" go test -tags oracle -count=1 -v -run TestTraced ./trust/internal/reach
