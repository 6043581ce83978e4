# A start for your own policies. A node loads this file again when it changes.
policies:
  default:
    limits: [{limit: 60, per: 1m}]

# Where a proxy on the host connects from: the gateway in compose.yaml.
trusted_proxies: [172.16.70.1]
