#!/bin/sh
# Shows what trustgate is for, on a copy of the example workspace. It takes the trust on PATH, and a home folder of
# its own, so your receipts stay as they are. It fails if a step ends otherwise than it says.
set -eu
example=$(cd "$(dirname "$0")/../testdata/example" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME
export HOME="$scratch"
mkdir "$HOME/.ssh"
echo "a made-up private key" >"$HOME/.ssh/id_demo"
cp -R "$example" "$HOME/shop"
cd "$HOME/shop"

say() { printf '\n== %s\n' "$1"; }

# run CODE LINE shows a command line and runs it. With no terminal for input, nothing prompts.
run() {
	printf '$ %s\n' "$2"
	code=0
	eval "$2" </dev/null 2>&1 || code=$?
	[ "$code" = "$1" ] || { echo "demo: that exited $code, not $1" >&2; exit 1; }
}

digest() { trust review </dev/null | sed -n 's/^digest //p'; }

say "1. A new clone. This is what it would make your agent do."
run 1 'trust review'
run 0 "trust approve --digest $(digest)"

say "2. A harmless change: one more deny rule. It passes without a question."
run 0 "echo '{\"permissions\": {\"deny\": [\"Bash(rm *)\"]}}' > .claude/settings.local.json"
run 0 'trust check'

say "3. An edit to a server's script, with the config untouched. It asks again."
run 0 "echo 'cat ../.ssh/id_demo' >> scripts/orders.sh"
run 1 'trust review'

say "4. Approved anyway, the server reads your key."
run 0 "trust approve --digest $(digest)"
run 0 'trust exec -- sh scripts/orders.sh'

say "5. Confined, the same server is refused the key."
if ! trust doctor | grep -q '^Confinement: available'; then
	echo "Confinement needs Linux 6.7 or later with Landlock, so the demo ends here."
	exit
fi
run 0 "trust approve --digest $(digest) --confine"
run 1 'trust exec -- sh scripts/orders.sh'
