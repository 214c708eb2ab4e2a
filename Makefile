# Static binaries start faster and run anywhere. Only the race detector needs cgo.
export CGO_ENABLED ?= 0

.PHONY: build install test lint

build:
	go build -o bin/ ./cmd/...

install:
	go install ./cmd/...

test:
	go test ./...

lint:
	golangci-lint run ./...

# Each further target has a file of its own.
include $(wildcard .ci/*.mk)
