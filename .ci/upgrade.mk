# Builds each release from git history, uses it, and then puts today's commands in its place. It needs npm.
.PHONY: upgrade
upgrade:
	go test -tags upgrade -count=1 -v -run TestUpgrade ./cmd/trust
