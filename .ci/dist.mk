VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
SYSTEMS ?= linux darwin windows
PACKAGES ?= ./...

.PHONY: dist cross check-install

# Static archives and their checksums, in dist/.
dist:
	go run ./internal/dev/dist -version '$(VERSION)' -out dist $(TARGETS)

# Vet compiles the tests too. With -trimpath, this shares its build cache with dist.
cross:
	set -e; for system in $(SYSTEMS); do \
		echo "$$system"; \
		GOOS=$$system go build -trimpath -o /dev/null $(PACKAGES); \
		GOOS=$$system go vet -trimpath $(PACKAGES); \
	done

# Installs the last commit in both ways that users do, and uses it outside the checkout.
check-install:
	bash .ci/check-install.sh
