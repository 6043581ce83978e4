# The image that you built from deploy/docker/Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []

replicas: 3

# The policy file, as text: --set-file policies=policies.yaml. Running nodes follow a change.
policies: |
  policies:
    default:
      limits: [{limit: 60, per: 1m}]

# A Secret of yours with the entries secret, api-token and admin-token. The default
# is the release's name.
secretName: ""

tls:
  # A Secret with tls.crt and tls.key. It turns on TLS for callers.
  secretName: ""
  # A Secret with ca.crt. Callers must then show a certificate that it signed.
  clientCASecretName: ""

# Also serve the Redis protocol, on port 6379.
resp: false

# Each node's --memory. The container gets 1.5 times as much, plus 64 MiB.
memoryMiB: 512
# A request only: to the other nodes, a throttled one looks like a hung one.
cpu: 500m

storage:
  size: 2Gi
  className: ""

# The machines' label that pods are spread over, and the pod's label that gives its
# --zone. Kubernetes copies this one from machine to pod since 1.35. Empty for no zones.
zoneLabel: topology.kubernetes.io/zone

# For the Prometheus operator. Without it, pods have prometheus.io annotations.
serviceMonitor:
  enabled: false
  # The labels that your Prometheus selects ServiceMonitors by.
  labels: {}

# More variables, by name: any flag as WEIR_<FLAG>, and OTEL_* for traces.
env: {}

# These go into the pod as they are.
podAnnotations: {}
nodeSelector: {}
tolerations: []
volumes: []
volumeMounts: []
