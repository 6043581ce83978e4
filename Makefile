# The command lives in cmd/node but is always built as weir: "go install" would
# call it node, which shadows Node.js.

GO        ?= go
BINDIR    ?= $(or $(shell $(GO) env GOBIN),$(shell $(GO) env GOPATH)/bin)
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
BUILD      = CGO_ENABLED=0 $(GO) build -trimpath
EXE        = $(shell $(GO) env GOEXE)
DOCS       = LICENSE README.md CHANGELOG.md docs deploy

.PHONY: build install test lint generate dist

build:
	$(BUILD) -o weir$(EXE) ./cmd/node

install:
	$(BUILD) -o "$(BINDIR)/weir$(EXE)" ./cmd/node

test:
	$(GO) test ./...

# Needs golangci-lint v2.
lint:
	golangci-lint run ./...

# Needs buf.
generate:
	buf generate

# One archive for each platform, and their checksums, in dist/.
# The .env that Compose's instructions make holds secrets, and must stay out.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		name=weir_$(VERSION)_$${GOOS}_$${GOARCH}; \
		$(BUILD) -ldflags='-s -w -X github.com/weir/weir/internal/app/cli.release=$(VERSION)' -o dist/$$name/weir$$($(GO) env GOEXE) ./cmd/node; \
		tar -cf - --exclude='*test' --exclude=.env $(DOCS) | tar -xf - -C dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS
