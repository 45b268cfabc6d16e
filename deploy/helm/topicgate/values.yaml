# Build the image from the Dockerfile, and push it to a registry of yours.
image:
  repository: topicgate
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Secrets are referred to, and never stand in these values.
redis:
  # The key holds the URL of state.redis.
  urlFrom: {name: topicgate, key: redis-url}
admin:
  # The break-glass login, with which the first user is created.
  user: root
  passwordFrom: {name: topicgate, key: admin-password}
  # Host headers to accept besides the names of the admin service.
  hosts: []
# Variables for "${NAME}" in the config: NAME: {name: SECRET, key: KEY}
secretEnv: {}
# Names of secrets to mount, each at secrets/NAME/ beside the config.
secretFiles: []

# The config's instances, each with `port` in place of `listen`. `advertise` defaults to the instance's service, and
# `brokerPorts`, which the service opens after `port`, to 8. `service` replaces the defaults below for one instance.
instances:
  - name: kafka
    port: 9092
    backend:
      addresses: [kafka:9092]
service:
  type: ClusterIP
  annotations: {}

# Any other keys of the config, such as identity, log or decisionLog.
config: {}

# Custom rules, which reload in place: either files by name, or a ConfigMap of your own.
policies:
  files: {}
  configMap: ""

# Each replica's snapshot of the state, from which it starts while Redis is down.
persistence:
  enabled: true
  size: 1Gi
  storageClass: ""

disruptionBudget:
  maxUnavailable: 1

# For the Prometheus operator. The keys hold the login of a user, since /metrics needs one.
serviceMonitor:
  enabled: false
  userFrom: {name: topicgate-metrics, key: username}
  passwordFrom: {name: topicgate-metrics, key: password}
  # With admin.tls: the ServiceMonitor's own tlsConfig. Pods are scraped by their address, so it needs a serverName.
  tlsConfig: {}

resources:
  # More than process.memory, which leaves out the binary and does not bound connections.
  requests: {cpu: 500m, memory: 768Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
