# Static binaries start faster and run anywhere. Only the race detector needs cgo.
export CGO_ENABLED ?= 0

.PHONY: build install test lint demo reference

build:
	go build -o bin/ ./cmd/...

install:
	go install ./cmd/...

test:
	go test ./...

lint:
	golangci-lint run ./...

demo:
	@go build -o bin/ ./cmd/trust
	@PATH="$(CURDIR)/bin:$$PATH" sh .ci/demo.sh

# Writes docs/reference.md anew. A test fails while it is out of date.
reference:
	go test ./cmd/trust -count=1 -run TestReference -reference.write

# Each further target has a file of its own.
include $(wildcard .ci/*.mk)
