VERSION      ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX       ?= $(HOME)/.local
DIST_TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PKGS         ?= ./...

# The local services: KAFKA=apache, SEARCH=elasticsearch.
export KAFKA SEARCH

GO_BUILD  = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
DIST_DOCS = $(wildcard README.md CHANGELOG.md LICENSE docs deploy)
SHA256    = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

LINT_VERSION = v2.15.0
LINT         = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/usersync/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build install dist test outbox demo up down lint bench chaos help bin/stack

build: ## Build the static binary bin/usersync
	$(GO_BUILD) -o bin/usersync ./cmd/usersync

install: build ## Copy it into PREFIX/bin (default ~/.local/bin)
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 0755 bin/usersync '$(DESTDIR)$(PREFIX)/bin/usersync'

dist: ## Write release archives and checksums into dist/ (DIST_TARGETS)
	rm -rf dist
	set -e; for target in $(DIST_TARGETS); do \
		os=$${target%/*}; arch=$${target#*/}; name=usersync-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(GO_BUILD) -o dist/$$name/usersync ./cmd/usersync; \
		cp -R $(DIST_DOCS) dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256) *.tar.gz > checksums.txt

test: bin/stack ## Run the tests on real services (KAFKA=apache, RACE=1, TAGS=ostools,clusters, PKGS, TESTFLAGS)
	bin/stack exec -- go test -count=1 -timeout=40m -parallel=4 -tags='$(TAGS)' $(if $(filter 1,$(RACE)),-race) $(TESTFLAGS) $(PKGS)

outbox: ## Run a C# outbox, Debezium and Apache Kafka into both projections (TESTFLAGS)
	go test -count=1 -timeout=20m -tags=outbox -run=Debezium ./e2e/outbox $(TESTFLAGS)

demo: build ## Start local services and both processors, and feed them sample events
	bin/usersync demo

up: bin/stack ## Start empty local services in the background; see .stack/env (KAFKA=apache)
	bin/stack up

down: bin/stack ## Stop them and delete their data
	bin/stack down

lint: $(LINT) ## Run go vet and golangci-lint (PKGS)
	go vet -tags=ostools,outbox,clusters $(PKGS)
	$(LINT) run --build-tags=ostools,outbox,clusters $(PKGS)

bench: build ## Run the benchmarks (BENCHFLAGS)
	go run ./bench $(BENCHFLAGS)

chaos: build ## Run replicas under load and faults, then check the outcome (CHAOSFLAGS)
	go run ./tools/chaos $(CHAOSFLAGS)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-8s %s\n", $$1, $$2 }' Makefile

bin/stack:
	go build -o $@ ./tools/stackctl

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
