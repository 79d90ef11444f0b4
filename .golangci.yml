version: "2"

run:
  build-tags: [kafka, browser]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # The layers of docs/architecture.md. A name ending in $ is that package alone;
    # any other covers the packages below it too. Tests may reach across layers.
    depguard:
      rules:
        values:
          list-mode: strict
          files: ["${base-path}/record/*.go", "${base-path}/window/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/internal/
        serde:
          list-mode: strict
          files: ["${base-path}/serde/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/internal/
        partitioner:
          list-mode: strict
          files: ["${base-path}/partitioner/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/internal/
        affinity:
          list-mode: strict
          files: ["${base-path}/affinity/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/
        processor:
          list-mode: strict
          files: ["${base-path}/processor/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/internal/
        options:
          list-mode: strict
          files: ["${base-path}/consumed/*.go", "${base-path}/produced/*.go", "${base-path}/materialized/*.go", "${base-path}/repartitioned/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/internal/
        stream:
          list-mode: strict
          files: ["${base-path}/stream/*.go", "${base-path}/stream/streamtest/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/processor$
            - github.com/freshet-go/freshet/consumed$
            - github.com/freshet-go/freshet/produced$
            - github.com/freshet-go/freshet/materialized$
            - github.com/freshet-go/freshet/repartitioned$
            - github.com/freshet-go/freshet/stream$
            - github.com/freshet-go/freshet/internal/
        topic:
          list-mode: strict
          files: ["${base-path}/topic/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/freshet-go/freshet/record$
            - github.com/freshet-go/freshet/window$
            - github.com/freshet-go/freshet/serde$
            - github.com/freshet-go/freshet/partitioner$
            - github.com/freshet-go/freshet/cluster$
            - github.com/freshet-go/freshet/internal/
        embedded:
          list-mode: strict
          files: ["${base-path}/embedded/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/twmb/franz-go/pkg/kfake$
            - github.com/twmb/franz-go/pkg/kmsg$
        cluster:
          list-mode: lax
          files:
            - "${base-path}/cluster/*.go"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet
              desc: cluster is a leaf
        no-io:
          list-mode: lax
          files:
            - "${base-path}/record/**"
            - "${base-path}/window/**"
            - "${base-path}/serde/**"
            - "${base-path}/partitioner/**"
            - "${base-path}/processor/**"
            - "${base-path}/consumed/**"
            - "${base-path}/produced/**"
            - "${base-path}/materialized/**"
            - "${base-path}/repartitioned/**"
            - "${base-path}/stream/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/internal/kafka
              desc: a topology knows no Kafka client
            - pkg: github.com/cockroachdb/pebble
              desc: a topology knows no disk
        internal:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/stream
              desc: internal packages lie below the DSL
            - pkg: github.com/freshet-go/freshet/engine
              desc: internal packages lie below the engine
        as-a-user:
          list-mode: lax
          files:
            - "${base-path}/examples/**"
            - "${base-path}/plugin/**"
            - "!$test"
          deny:
            - pkg: github.com/freshet-go/freshet/internal
              desc: examples and plugins use the public packages only
        sarama:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/kafka/**"
            - "!${base-path}/plugin/goka/**"
            - "!${base-path}/test/**"
          deny:
            - pkg: github.com/IBM/sarama
              desc: only internal/kafka, the escape hatch in engine.Config and the goka plugin name sarama
        mocks:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/**"
          deny:
            - pkg: github.com/golang/mock
              desc: mocks belong in internal packages and tests

  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
