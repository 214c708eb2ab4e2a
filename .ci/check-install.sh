#!/usr/bin/env bash
# Installs the last commit with `go install` and from a release archive, and runs the main job from each.
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
revision=$(git rev-parse HEAD)
work=$(cd "$(mktemp -d)" && pwd -P)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

fail() { echo "check-install: $*" >&2; exit 1; }

# main_job BIN: a repository with a hook needs review, passes once approved, and needs review when it changes.
main_job() (
	export HOME=$work/home-$(basename "$1") PATH=$1:$PATH
	unset XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME CLAUDE_CONFIG_DIR
	mkdir -p "$HOME/shop/.claude" && cd "$HOME/shop" && git init -q
	settings() { echo '{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"'"$1"'"}]}]}}' >.claude/settings.json; }
	expect() {
		local code=0
		trust check --json >"$HOME/report" || code=$?
		[ "$code" = "$1" ] || fail "trust check exited $code, not $1: $(cat "$HOME/report")"
	}
	settings 'echo one' && expect 1
	trust approve --digest "$(grep -o 'sha256:[0-9a-f]*' "$HOME/report" | sed -n 1p)" >/dev/null && expect 0 || fail "approval failed"
	settings 'echo two' && expect 1
	# This one is served by the companion, which must be found and of the same version.
	trust allowlist init "$HOME/list.toml" --name test >/dev/null
	echo "ok: $(trust version) in $1"
)

# The module comes from this checkout by git, and its dependencies from the local module cache.
go mod download
git clone -q --bare . "$work/origin.git"
git -C "$work/origin.git" branch -f checked "$revision"
proxy=file://$(go env GOMODCACHE)/cache/download
(
	cd "$work"
	GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
		GIT_CONFIG_KEY_0="url.file://$work/origin.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
		GOPROXY=$proxy GONOPROXY=$module GONOSUMDB='*' GOMODCACHE=$work/modules GOBIN=$work/go-install \
		go install -trimpath "$module/cmd/...@$revision"
)
[ "$(ls "$work/go-install" | xargs)" = "trust trust-supply" ] || fail "go install gave: $(ls "$work/go-install")"
main_job "$work/go-install"

# Two checkouts in different folders must give the same archive.
for copy in one two; do
	git clone -q -b checked "$work/origin.git" "$work/$copy"
	make -s -C "$work/$copy" dist VERSION=v0.0.0-check TARGETS="$(go env GOOS)/$(go env GOARCH)" >/dev/null
done
cmp "$work/one/dist/checksums.txt" "$work/two/dist/checksums.txt" || fail "the archive is not reproducible"
(cd "$work/one/dist" && if command -v sha256sum >/dev/null; then sha256sum -c checksums.txt; else shasum -a 256 -c checksums.txt; fi)
mkdir "$work/archive"
tar -xzf "$work"/one/dist/*.tar.gz -C "$work/archive"
for file in completions/trust.bash completions/_trust completions/trust.fish man/man1/trust.1 man/man1/trust-check.1 man/man1/trust-allowlist-add.1; do
	[ -s "$work/archive/$file" ] || fail "the archive has no $file"
done
[[ $("$work/archive/trust" version) == *v0.0.0-check* ]] || fail "the version is not linked in"
main_job "$work/archive"
