# Tools and outside readers are pinned, and install themselves under .cache/.
GOLANGCI_LINT_VERSION := v2.15.0
RUFF_VERSION          := 0.17.8
TYPESCRIPT_VERSION    := 5.9.3
MYPY_VERSION          := 2.5.0
FUZZTIME              ?= 30s
INTEROP_PARALLEL      ?= 2
LOAD                  ?= Memory|Scaling|Outage|Aging|Lanes
SOAK                  ?= 30m
SOAK_SEED             ?= 0
BENCH                 ?= .
BENCH_FLAGS           ?= -publish
PREFIX                ?= /usr/local

# Only the command line overrides these, since other tools set variables of the same names.
VERSION   = $(shell git --git-dir=.git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo devel)
PLATFORMS =

GOLANGCI_LINT := .cache/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
PYTHON_LINT   := .cache/ruff-$(RUFF_VERSION)-mypy-$(MYPY_VERSION)
TYPESCRIPT    := .cache/typescript-$(TYPESCRIPT_VERSION)
PYTHON_FILES   = $(shell find . -name '*.py' -not -path './.*')
# Scripts under testdata/ are parts of tests; the others are programs.
PYTHON_PROGRAMS = $(shell find . -name '*.py' -not -path './.*' -not -path '*/testdata/*')
INTEROP_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir='.?*' '^//go:build.*\binterop\b' .)))

# These hand no work to other goroutines, so the race detector would only slow them tenfold.
SERIAL_PACKAGES = $(filter-out %/catalog,$(shell go list ./lakewriter/internal/... ./internal/schemas/... ./internal/config ./internal/sender/input))

# With the same settings, the linters, the binary and the tests share compiled packages.
export GOFLAGS     += -trimpath
export CGO_ENABLED := 0

.PHONY: build install dist cluster cluster-full cluster-bench test interop interop-tools lint bench bench-decoders fuzz faults soak load

build:
	go build -ldflags '-X main.release=$(VERSION)' -o bin/lakeward ./cmd/lakeward

install: build
	mkdir -p "$(PREFIX)/bin"
	install bin/lakeward "$(PREFIX)/bin/lakeward"

# Archives for Linux and macOS, and their checksums, in dist/. PLATFORMS selects some, as in linux/arm64.
dist:
	go run ./internal/dist -version '$(VERSION)' $(PLATFORMS)

# Three nodes, etcd, MinIO and HAProxy on loopback, on Linux, until Ctrl-C. POOL_ADDRESS,
# KAFKA_PORT, HTTP_PORT, GRPC_PORT, MQTT_PORT and AGENT_PORT move it as they do deploy/haproxy.cfg.
cluster: build
	$(call install-tools,haproxy:haproxy)
	@go test -vet=off -tags interop -c -o bin/cluster.test ./integration/cluster
	@cd integration/cluster && exec ../../bin/cluster.test -test.run '^TestLocalPool$$' -local -binary "$(CURDIR)/bin/lakeward"

# Needs Go, Python and a C compiler. Results are never cached: Go cannot see
# what the binaries and scripts that tests start depend on. The fault test runs
# a few seeds with the race detector, and all of them without it.
test:
	CGO_ENABLED=1 go test -race -vet=off -count=1 -timeout 20m $(filter-out $(SERIAL_PACKAGES),$(shell go list ./...))
	go test -gcflags='lakeward/lakewriter/internal/...=-d=checkptr' -vet=off -count=1 ./integration/faults $(SERIAL_PACKAGES)

# Tests that need other programs. They have the tag interop and are named TestInterop*.
# Without the race detector, they run the binary as it is shipped.
# Most start a JVM or two, so few run at once, however many cores there are.
interop: interop-tools
	go test -vet=off -count=1 -timeout 30m -p 2 -parallel $(INTEROP_PARALLEL) -tags interop -run '^TestInterop' $(INTEROP_PACKAGES)

# Each is command:package. Tests run Java source files, which takes the compiler too.
INTEROP_TOOLS := java:default-jdk-headless javac:default-jdk-headless mvn:maven node:nodejs npm:npm kcat:kcat curl:curl mosquitto_pub:mosquitto-clients haproxy:haproxy git:git systemd-analyze:systemd chromium:chromium fish:fish dh_bash-completion:bash-completion

define install-tools
	@missing=; for tool in $(1); do \
		PATH="$$PATH:/usr/sbin" command -v "$${tool%:*}" >/dev/null || missing="$$missing $${tool#*:}"; \
	done; \
	[ -z "$$missing" ] || { \
		sudo=; [ "$$(id -u)" = 0 ] || sudo=sudo; \
		$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; \
	} || { echo "apt could not install$$missing; install these or their like, and run make again" >&2; exit 1; }
endef

interop-tools:
	$(call install-tools,$(INTEROP_TOOLS))
	@[ "$$(javac -version 2>&1 | sed -n 's/^javac \([0-9]*\).*/\1/p')" -ge 17 ] || \
		{ echo "Kafka's tools need Java 17 or later; put such a JDK first in PATH and run make again" >&2; exit 1; }
	@[ "$$(node -p 'parseInt(process.versions.node)')" -ge 18 ] || \
		{ echo "the KafkaJS tests need Node.js 18 or later; put it first in PATH and run make again" >&2; exit 1; }

lint: $(GOLANGCI_LINT) $(PYTHON_LINT)/ready $(TYPESCRIPT)/ready
	go vet -tags interop ./...
	$(GOLANGCI_LINT) run
	$(TYPESCRIPT)/node_modules/.bin/tsc --checkJs --strict -p internal/status
	$(PYTHON_LINT)/bin/ruff check $(PYTHON_FILES)
	$(PYTHON_LINT)/bin/ruff format --check $(PYTHON_FILES)
	for program in $(PYTHON_PROGRAMS); do $(PYTHON_LINT)/bin/mypy --strict $$program || exit 1; done

# Lakeward beside Kafka, Spark, DuckDB and the disk, on Linux. It rewrites the tables and plots
# of docs/performance.md. BENCH selects sections as -bench does.
bench: interop-tools
	go test -tags interop -run '^$$' -bench 'Peers/($(BENCH))' -benchtime 1x -timeout 2h ./integration/peers $(BENCH_FLAGS)

bench-decoders:
	go test -p 1 -run '^$$' -bench AgainstPeers -cpu 1 -benchtime 3s -count 3 ./lakewriter/internal/protobuf ./lakewriter/internal/avro

# Memory, scaling, a five-minute outage, 100,000 commits and 64 lanes, on Linux. LOAD selects benchmarks as -bench does.
load:
	go test -tags interop -run '^$$' -bench '$(LOAD)' -benchtime 1x -timeout 1h -p 1 ./integration ./lakewriter

# The scenarios of docs/cluster-scale.md at full size, and its figures, on Linux.
cluster-full: interop-tools
	go test -vet=off -count=1 -timeout 1h -v -parallel $(INTEROP_PARALLEL) -tags interop ./integration/cluster -full

cluster-bench: interop-tools
	go test -v -tags interop -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./integration/cluster

# The simulated faults of `make test`, with many more seeds.
faults:
	go test -count=1 -timeout 2h -v -run Promises ./integration/faults -seeds 10000 -pool-seeds 5000

# The binary under load through all doors, with random kills, for as long as SOAK says. On Linux.
soak:
	go test -vet=off -count=1 -timeout 0 -v -tags interop -run '^TestInteropSoak$$' ./integration -soak $(SOAK) -soak-seed $(SOAK_SEED)

# Go fuzzes one target at a time. Left to itself, it spends most of that minimising.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		tests=$$(go test -list '^Fuzz' $$package); \
		for target in $$(echo "$$tests" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$package; \
		done; \
	done

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(TYPESCRIPT)/ready:
	$(call install-tools,node:nodejs npm:npm)
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix $(@D) typescript@$(TYPESCRIPT_VERSION)
	touch $@

$(PYTHON_LINT)/ready:
	python3 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet ruff==$(RUFF_VERSION) mypy==$(MYPY_VERSION)
	touch $@
