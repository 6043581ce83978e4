policies:
  api:
    limits:
      - {name: rate, limit: 10, per: 1s, burst: 40}
      - {name: monthly, calendar: month, limit: 1000000}
    tiers:
      pro: {rate: {limit: 100, burst: 400}, monthly: {limit: 100000000}}
    keys: {acme: pro}
  login:
    limits: [{algorithm: sliding_log, limit: 5, per: 1m}]
    strict: true
  search:
    limits: [{algorithm: sliding_window, limit: 60, per: 10s}]
    shadow: true
