# Static binaries start faster and run anywhere. Only the race detector needs cgo.
export CGO_ENABLED ?= 0

.PHONY: build install test lint demo

build:
	go build -o bin/ ./cmd/...

install:
	go install ./cmd/...

test:
	go test ./...

lint:
	golangci-lint run ./...

# Reviews a copy of the example workspace, with a home folder of its own, so your receipts stay as they are.
demo:
	@go build -o bin/ ./cmd/trust
	@home=$$(mktemp -d) && trap 'rm -rf "$$home"' EXIT && cp -R testdata/example "$$home/shop" && \
		env -u XDG_CONFIG_HOME -u XDG_STATE_HOME -u XDG_DATA_HOME HOME="$$home" bin/trust review "$$home/shop"; test $$? -le 1

# Each further target has a file of its own.
include $(wildcard .ci/*.mk)
