version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The import rules of docs/architecture.md. Tests may import anything.
    depguard:
      rules:
        vocabulary:
          files: ["${config-path}/gateway/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: topicgate/, desc: package gateway imports nothing of ours}
        core:
          files: ["${config-path}/gateway/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: topicgate/adapters, desc: the core knows no adapter}
            - {pkg: topicgate/policies, desc: the core reaches policy through package gateway}
            - {pkg: topicgate/quota, desc: the core reaches quotas through package gateway}
            - {pkg: topicgate/test, desc: the product does not import its tests}
            - {pkg: github.com/twmb/franz-go, desc: the core uses no broker client library}
            - {pkg: github.com/IBM/sarama, desc: the core uses no broker client library}
            - {pkg: github.com/segmentio/kafka-go, desc: the core uses no broker client library}
            - {pkg: github.com/apache/pulsar-client-go, desc: the core uses no broker client library}
            - {pkg: github.com/apache/rocketmq-client, desc: the core uses no broker client library}
        policies:
          files: ["${config-path}/policies/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/internal/files, topicgate/internal/wait, topicgate/policies]
          deny:
            - {pkg: topicgate/, desc: "policies imports only package gateway, internal/files and internal/wait"}
        quota:
          files: ["${config-path}/quota/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/quota]
          deny:
            - {pkg: topicgate/, desc: quota imports only package gateway}
        helpers:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$]
          deny:
            - {pkg: topicgate/, desc: a shared helper imports only package gateway}
        adapter-helpers:
          files: ["${config-path}/adapters/internal/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/internal/capacity, topicgate/internal/wait, topicgate/adapters/internal/]
          deny: &outside-adapters
            - {pkg: topicgate/, desc: "an adapter imports only package gateway, internal/capacity, internal/wait, adapters/internal and its own packages"}
            - {pkg: github.com/open-policy-agent/, desc: adapters reach policy through the governor}
            - {pkg: github.com/redis/, desc: adapters reach quotas through the governor}
        adapter-kafka:
          files: ["${config-path}/adapters/kafka/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/internal/capacity, topicgate/internal/wait, topicgate/adapters/internal/, topicgate/adapters/kafka]
          deny: *outside-adapters
        adapter-pulsar:
          files: ["${config-path}/adapters/pulsar/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/internal/capacity, topicgate/internal/wait, topicgate/adapters/internal/, topicgate/adapters/pulsar]
          deny: *outside-adapters
        adapter-rocketmq:
          files: ["${config-path}/adapters/rocketmq/**", "!$test"]
          list-mode: lax
          allow: [topicgate/gateway$, topicgate/internal/capacity, topicgate/internal/wait, topicgate/adapters/internal/, topicgate/adapters/rocketmq]
          deny: *outside-adapters
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    rules:
      # A failed close or deadline shows up in the next read or write. Files that are written must still check Close.
      - linters: [errcheck]
        text: 'Error return value of `.*\.(Close|Set(Read|Write)?Deadline)` is not checked'

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
