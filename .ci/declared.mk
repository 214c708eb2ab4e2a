# Runs and traces the real Qwen Code, Amp, Cline, pi and Auggie. It needs what `make e2e` does, strace and Node.js 22.
.PHONY: e2e-declared
e2e-declared: AGENTS = qwen,amp,cline,pi,auggie
e2e-declared:
	go test -tags e2e -count=1 -timeout 60m -v -run 'DeclaredAgent|InQwen' ./cmd/trust/e2e -args -agents $(AGENTS)
