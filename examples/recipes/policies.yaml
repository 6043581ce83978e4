policies:
  # plans.go. The base limits are the free plan's.
  rate:
    limits: [{limit: 5, per: 1s, burst: 20}]
    tiers:
      paid: {default: {limit: 100, burst: 400}}
  quota:
    limits: [{calendar: month, limit: 1000, notify: [80%, 100%]}]
    strict: true
    tiers:
      paid: {default: {limit: 1000000}}
  export:
    limits: [{algorithm: sliding_log, limit: 2, per: 1h}]
    tiers:
      paid: {default: {limit: 60}}

  # login.go. A sliding log has no window's edge at which to guess twice as fast.
  login-account:
    limits: [{algorithm: sliding_log, limit: 5, per: 15m}]
    penalty: {block: [15m, 1h, 24h], forget_after: 24h}
    on_failure: deny
  login-address:
    limits: [{algorithm: sliding_log, limit: 20, per: 15m}]
    on_failure: deny

  # sync.go. Changes a second, with room for those of a day offline.
  sync:
    limits: [{limit: 50, per: 1s, burst: 500}]
