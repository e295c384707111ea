version: "2"

run:
  allow-serial-runners: true
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: a state machine has no clock; take the time as an argument

    depguard:
      rules:
        state-machines-do-no-io:
          files: ["${config-path}/core/{partition,group,txn}/**", "!$test"]
          deny:
            - {pkg: os, desc: &pure a state machine does no I/O}
            - {pkg: net, desc: *pure}
            - {pkg: syscall, desc: *pure}
            - {pkg: golang.org/x/sys, desc: *pure}
        netpoll-knows-no-kafka:
          files: ["${config-path}/netpoll/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: &bytes netpoll moves bytes and knows nothing of Kafka}
            - {pkg: github.com/penstock-io/penstock/core/batch, desc: *bytes}
        product-imports-no-tools:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd/penstock}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/bench, desc: &tools only tests and tools may import this}
            - {pkg: github.com/penstock-io/penstock/fuzz, desc: *tools}
            - {pkg: github.com/penstock-io/penstock/tools, desc: *tools}
        # penstock bench ships the load generator, which is then held to the same rule.
        command-imports-only-the-generator:
          files: ["${config-path}/{cmd/penstock,bench/events,bench/figure,bench/load,bench/machine,bench/rawio,bench/workload}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/penstock-io/penstock/bench/events$
            - github.com/penstock-io/penstock/bench/figure$
            - github.com/penstock-io/penstock/bench/load$
            - github.com/penstock-io/penstock/bench/machine$
            - github.com/penstock-io/penstock/bench/rawio$
            - github.com/penstock-io/penstock/bench/workload$
          deny:
            - {pkg: github.com/penstock-io/penstock/bench, desc: *tools}
            - {pkg: github.com/penstock-io/penstock/fuzz, desc: *tools}
            - {pkg: github.com/penstock-io/penstock/tools, desc: *tools}
            - {pkg: testing, desc: *tools}

        # The layers, top first. Each rule denies one layer to all but itself
        # and those above it, so a package that no rule names is at the bottom.
        # Tests may import anything.
        below-cmd:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/cmd, desc: &upward imports point down the package list}
        below-broker:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/broker, desc: *upward}
        below-kafka:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/kafka, desc: *upward}
        below-http:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/gateway, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/admin, desc: *upward}
        below-coordination:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/coordinator, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/cluster, desc: *upward}
        below-shard:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/shard, desc: *upward}
        below-archive:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/archive, desc: *upward}
        below-state-machines:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive,core/partition,core/group,core/txn}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/partition, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/group, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/txn, desc: *upward}
        below-registries:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive,core/partition,core/group,core/txn,core/schema,core/auth,core/quota}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/schema, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/auth, desc: *upward}
            - {pkg: github.com/penstock-io/penstock/core/quota, desc: *upward}
        below-meta:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive,core/partition,core/group,core/txn,core/schema,core/auth,core/quota,core/meta}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/core/meta, desc: *upward}
        below-wal:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive,core/partition,core/group,core/txn,core/schema,core/auth,core/quota,core/meta,wal}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/wal, desc: *upward}
        below-netpoll:
          files: ["$all", "!$test", "!${config-path}/{bench,fuzz,tools,cmd,core/broker,core/kafka,core/gateway,core/admin,core/coordinator,core/cluster,core/shard,archive,core/partition,core/group,core/txn,core/schema,core/auth,core/quota,core/meta,wal,netpoll}/**"]
          deny:
            - {pkg: github.com/penstock-io/penstock/netpoll, desc: *upward}

  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^core/(partition|group|txn)/
      - linters: [forbidigo]
        path: _test\.go$
      # A deferred Close is a clean-up. One that matters is called and checked.
      - linters: [errcheck]
        source: ^\s*defer .*\.Close\(.*\)$
      - linters: [errcheck]
        text: fmt\.Fprint
