.PHONY: pins-real pins-bench bench-confine

TOOLS := $${XDG_CACHE_HOME:-$$HOME/.cache}/trustgate-ci

# These three fetch real servers from your npm registry. The first needs opencode, kilo, bwrap, micromamba
# and Debian's chromium-headless-shell.
pins-real:
	test -d $(TOOLS)/mcp || micromamba create --yes --quiet --prefix $(TOOLS)/mcp --override-channels -c conda-forge mcp=1.28.1
	MCP_PYTHON=$(TOOLS)/mcp/bin/python \
		go test ./cmd/trust -count=1 -timeout 30m -v -run 'TestReal(Server|Plugin|Python)' -pins.real

# A confined start beside an unconfined one, and beside srt, which needs bwrap, socat and ripgrep.
bench-confine:
	npm install --silent --ignore-scripts --prefix $(TOOLS)/srt @anthropic-ai/sandbox-runtime@0.0.84
	PATH=$(TOOLS)/srt/node_modules/.bin:$$PATH go test ./cmd/trust -run '^$$' -bench ConfinedServer -benchtime 21x

pins-bench:
	go test ./cmd/trust -run '^$$' -bench PinnedServer -benchtime 21x

# Runs the tests that drive npm with each major version, from your npm registry. npm 12 needs Node.js 22 or later.
NPM_VERSIONS ?= 10 11 12
.PHONY: pins-npm
pins-npm:
	set -e; for version in $(NPM_VERSIONS); do \
		dir=$${XDG_CACHE_HOME:-$$HOME/.cache}/trustgate-ci/npm-$$version; \
		npm install --silent --prefix $$dir npm@$$version; \
		PATH=$$dir/node_modules/.bin:$$PATH go test -count=1 ./verify/fetch/internal/resolve ./cmd/trust \
			-run 'NPM|Registries|ResolveFailures|Provenance|TestPins/^npm'; \
	done
