# Kills the built commands at random moments, fills their disk, and feeds them input past every limit.
# It needs Linux, bubblewrap, GNU time, npm, uv and Python. `make stress RUN=Limits` takes one test.
.PHONY: stress
stress: build
	go test -tags stress -count=1 -timeout 60m -v -run '$(RUN)' ./cmd/trust/stress -args -bin '$(CURDIR)/bin'
