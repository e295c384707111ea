# Penstock is pure Go. Only the race detector's runtime needs a C compiler.
export CGO_ENABLED := 0

# PKG narrows test, race, lint and compat to some packages: make lint PKG=./wal/...
# ARGS goes to what a target runs: make run ARGS="--shards 1"
PKG  ?=
ARGS ?=

# Packages that share memory between goroutines.
RACE_PKG := ./netpoll/... ./wal/... ./core/... ./archive/...

# Modules with code of their own. tools/lint and tools/dist only pin programs.
MODULES := . tools/compat

LINTER := $(CURDIR)/.cache/golangci-lint
NFPM   := $(CURDIR)/.cache/nfpm

.PHONY: build dist run cluster test race vet lint compat differential fuzz bench profile

# One static binary.
build:
	go build -o bin/penstock ./cmd/penstock

# Tarballs and Debian packages, with checksums. VERSION defaults to the Git tag.
# TRIMPATH= keeps this machine's paths in the binary, and so reuses what make
# build compiled.
ARCHS    ?= amd64 arm64
DIST     ?= dist
TRIMPATH ?= yes
dist: $(NFPM)
	VERSION="$(VERSION)" ARCHS="$(ARCHS)" DIST="$(DIST)" TRIMPATH="$(TRIMPATH)" NFPM="$(NFPM)" tools/dist/build.sh

$(NFPM): tools/dist/go.mod tools/dist/go.sum
	go -C tools/dist build -o $@ github.com/goreleaser/nfpm/v2/cmd/nfpm
	@touch $@

# Serves Kafka on 127.0.0.1:9092 and HTTP on 8080, with its data in ./penstock-data.
run: build
	exec bin/penstock serve $(ARGS)

# Three brokers on 127.0.0.1:9092-9094 (HTTP 8080-8082, admin 9644-9646), with
# etcd, replicated Valkey and MinIO, and their data in ./penstock-cluster. Needs
# micromamba.
cluster: build
	go build -o .cache/cluster ./tools/cmd/cluster
	exec .cache/cluster -binary "$(CURDIR)/bin/penstock" $(ARGS)

# Tests install the servers they need into .cache, once, and start them: MinIO,
# etcd and Valkey take micromamba, Azurite takes Node.js with npm, and
# fake-gcs-server only Go.
# A test whose server cannot be installed is skipped (ARGS=-v says how to get
# it), or fails if CI is set. Results are not cached, because some tests run the
# broker as a child process, where go test cannot see that it changed.
test:
	@command -v micromamba >/dev/null || echo "MinIO, etcd and Valkey cannot be installed for the tests on S3 and clusters: put micromamba on the PATH"
	@command -v npm >/dev/null || echo "Azurite cannot be installed for the tests on Azure: put Node.js and npm on the PATH"
	go test -count=1 -timeout=20m $(or $(PKG),./...) $(ARGS)

# The detector allocates, so the tests that count allocations run only in make test.
race:
	CGO_ENABLED=1 go test -race -skip=Allocat -count=1 -timeout=30m $(or $(PKG),$(RACE_PKG)) $(ARGS)

vet:
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

# The linter never sees a file that imports "C", so go list looks for those.
lint: $(LINTER)
	@! CGO_ENABLED=1 go list -e -f '{{range .CgoFiles}}{{$$.Dir}}/{{.}}: cgo is not allowed{{"\n"}}{{end}}' $(or $(PKG),./...) | grep .
ifdef PKG
	$(LINTER) run $(ARGS) $(PKG)
else
	for module in $(MODULES); do (cd $$module && $(LINTER) run $(ARGS) ./...) || exit; done
endif

$(LINTER): tools/lint/go.mod tools/lint/go.sum
	nice -n 19 go -C tools/lint build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

# Real clients against Penstock, or with ARGS=-kafka against Apache Kafka.
# Needs kcat, Java 17, Maven, Python with pip, and Node.js with npm. One package
# runs at a time, since each starts brokers and JVMs.
compat:
	go -C tools/compat test -p 1 -count=1 -timeout=30m $(or $(PKG),./...) $(ARGS)

# The same random requests to Penstock and to Apache Kafka, whose answers must
# agree; then the HTTP gateway in front of Kafka. Needs Java 17 and Maven.
differential:
	go test -count=1 -timeout=30m ./tools/differential/... -kafka $(ARGS)
	go test -count=1 -timeout=30m ./core/gateway/bus/kafka -kafka
	go test -count=1 -timeout=30m ./tools/gateway -run TestKafkaBus -kafka

# Each fuzz target for FUZZTIME, then the simulation of a broker with SEEDS seeds.
# With PKG, only those packages' targets. make test runs their seed inputs.
FUZZTIME ?= 10m
SEEDS    ?= 10000
fuzz:
	FUZZTIME=$(FUZZTIME) fuzz/run.sh $(PKG)
ifndef PKG
	go test ./fuzz -count=1 -timeout=0 -run '^TestSimulation$$' -seeds $(SEEDS) -first 1
endif

# Penstock beside Apache Kafka, in about an hour. Needs kcat, Java 17, Maven,
# micromamba and a quiet machine.
bench:
	go run ./bench/cmd/compare $(ARGS)

# CPU, allocation and execution-trace profiles of a broker under one of make
# bench's workloads, in ./profiles. CPU samples have a shard label.
WORKLOAD ?= defaults
profile:
	go run ./bench/cmd/compare -only penstock -runs 2 -workloads "$(WORKLOAD)" -profile profiles $(ARGS)
