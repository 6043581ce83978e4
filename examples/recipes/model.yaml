# For model.go.
policies:
  model-key:
    limits:
      - {name: requests, limit: 60, per: 1m}
      - {name: tokens, unit: tokens, limit: 10000, per: 1m, algorithm: sliding_log}
      - {name: spend, unit: microdollars, limit: 20000000, calendar: month}
      - {name: streams, algorithm: concurrency, limit: 5, lease: 30s}
  model-org:
    limits:
      - {name: requests, limit: 600, per: 1m}
      - {name: tokens, unit: tokens, limit: 100000, per: 1m, algorithm: sliding_log}
      - {name: spend, unit: microdollars, limit: 500000000, calendar: month}
