.PHONY: pins-real pins-bench

# Both fetch the real filesystem server from your npm registry. The first needs opencode, kilo and bwrap.
pins-real:
	go test ./cmd/trust -count=1 -timeout 30m -v -run 'TestRealServerUnderRealAgent|TestRealPlugin' -pins.real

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
