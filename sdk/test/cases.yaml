# The cases that the Go client and the Node and Python packages all pass. cases_test.go
# runs them against three nodes.
#
# A case has a client, and steps. A step is one operation, with the fields that its
# result must have, or the code of its error. Two numbers in a list are a range. In an
# argument, $key is a key that no other case or client uses, and $at and $ticket come from
# the latest result that had one.
#
# A client has the API token unless it says otherwise. Its addrs are among these:
#   nodes   the three nodes (the default)
#   tls     a node that speaks TLS
#   dead    an address that refuses connections
#   silent  one that accepts them, and never answers
#   lossy   a node behind a proxy that loses the first answer for $key
#   http, grpc, redis   a node's other ports, and a real Redis

policies: |
  policies:
    five:
      limits: [{algorithm: sliding_log, limit: 5, per: 1h}]
      tiers: {pro: {default: {limit: 50}}}
    quota:
      limits:
        - {name: burst, algorithm: sliding_log, limit: 100, per: 1h}
        - {name: yearly, limit: 10, calendar: year}
    trial:
      shadow: true
      limits: [{algorithm: sliding_log, limit: 1, per: 1h}]
    model:
      limits:
        - {name: tokens, unit: tokens, algorithm: sliding_log, limit: 1000, per: 1h}
        - {name: streams, algorithm: concurrency, limit: 1, lease: 1m}
    paced:
      limits: [{limit: 1, per: 3s}]

cases:
  - name: check and peek
    steps:
      - check: {policy: five, key: $key}
        want: {allowed: true, limit: 5, remaining: 4, used: 1, retry_after_ms: 0, reset_after_ms: [3500000, 3600000], degraded: false}
      - {peek: {policy: five, key: $key}, want: {allowed: true, remaining: 4}}
      - {check: {policy: five, key: $key, cost: 4}, want: {allowed: true, remaining: 0}}
      - check: {policy: five, key: $key}
        want: {allowed: false, reason: over_limit, retry_after_ms: [3500000, 3600000]}
      - check: {policy: five, key: $key, cost: 6}
        want: {allowed: false, reason: cost_exceeds_limit, retry_after_ms: 0}

  - name: tiers, inline limits and shadow
    steps:
      - {check: {policy: five, key: $key, tier: pro}, want: {limit: 50, remaining: 49}}
      - check: {policy: mine, key: $key, cost: 9007199254740990, limits: [{limit: 9007199254740991, calendar: year}]}
        want: {limit: 9007199254740991, remaining: 1}
      - {check: {policy: trial, key: $key, cost: 2}, want: {allowed: true, would_deny: true}}

  - name: keys are any text
    steps:
      - {check: {policy: five, key: "$key zoë 😀\r\n*1\r\n"}, want: {remaining: 4}}
      - {check: {policy: five, key: "$key zoë 😀\r\n*1\r\n"}, want: {remaining: 3}}
      - {check: {policy: five, key: "$key zoé 😀\r\n*1\r\n"}, want: {remaining: 4}}
      - {check: {policy: mine, key: $key, detail: true, limits: [{name: année, limit: 1, per: 1h}]}, want: {name: année}}

  - name: detail, charge and refund
    steps:
      - check: {policy: quota, key: $key, cost: 3, detail: true}
        want: {name: yearly, limits: [{name: burst, remaining: 97}, {name: yearly, remaining: 7, used: 3}]}
      - {refund: {policy: quota, key: $key, cost: 2, at: $at}, want: {remaining: 9}}
      - {charge: {policy: quota, key: $key, cost: 20}, want: {remaining: 0, used: 21}}

  - name: batches
    steps:
      - batch: {checks: [{policy: five, key: $key, cost: 3}, {policy: quota, key: $key}]}
        want: {results: [{allowed: true, remaining: 2}, {allowed: true, remaining: 9}]}
      - batch: {atomic: true, checks: [{policy: five, key: $key, cost: 3}, {policy: quota, key: $key}]}
        want: {results: [{allowed: false}, {remaining: 9}]}

  - name: ids
    steps:
      - {check: {policy: five, key: $key, id: one}, want: {remaining: 4, repeated: false}}
      - {check: {policy: five, key: $key, id: one}, want: {remaining: 4, repeated: true}}
      - {check: {policy: five, key: $key, id: one, cost: 2}, error: conflict}

  - name: reserve, renew and settle
    steps:
      - {check: {policy: model, key: $key, costs: {tokens: 900}, reserve: true}, want: {allowed: true}}
      - {check: {policy: model, key: $key}, want: {allowed: false}}
      - {renew: {ticket: $ticket}, want: {degraded: false}}
      - {settle: {ticket: $ticket, costs: {tokens: 200}}, want: {degraded: false}}
      - {settle: {ticket: $ticket, costs: {tokens: 200}}, want: {degraded: false}}
      - {peek: {policy: model, key: $key, detail: true}, want: {limits: [{used: 200}, {used: 0}]}}
      - {renew: {ticket: $ticket}, error: conflict}
      - {settle: {ticket: made-up}, error: invalid}

  - name: a wait may outlast the timeout
    client: {timeout_ms: 2000}
    steps:
      - {check: {policy: paced, key: $key}, want: {allowed: true}}
      - {check: {policy: paced, key: $key, wait_ms: 20000}, want: {allowed: true, degraded: false}}
      - {check: {policy: paced, key: $key, wait_ms: 1}, want: {allowed: false}}

  - name: admin operations
    client: {token: admin-token}
    steps:
      - {check: {policy: quota, key: $key, cost: 10}, want: {remaining: 0}}
      - {grant: {policy: quota, key: $key, name: yearly, amount: 5}, want: {limit: 15, remaining: 5}}
      - {check: {policy: five, key: $key, cost: 5}, want: {remaining: 0}}
      - {reset: {policy: five, key: $key}, want: {remaining: 5}}
      - {assign: {policy: five, key: $key, tier: pro}}
      - {peek: {policy: five, key: $key}, want: {limit: 50}}
      - {assign: {policy: five, key: $key, limits: {default: {limit: 7}}}}
      - {peek: {policy: five, key: $key}, want: {limit: 7}}

  - name: a wrong request is an error, and the client goes on
    steps:
      - {check: {policy: nope, key: $key}, error: unknown_policy}
      - {check: {policy: five, key: ""}, error: invalid}
      - {check: {policy: five, key: $key, cost: -1}, error: invalid}
      - {check: {policy: five, key: $huge}, error: invalid}
      - {reset: {policy: five, key: $key}, error: forbidden}
      - {check: {policy: five, key: $key}, want: {remaining: 4}}

  - name: a wrong token is no outage
    client: {token: wrong}
    steps:
      - {check: {policy: five, key: $key}, error: unauthenticated}
      - {check: {policy: five, key: $key}, error: unauthenticated}

  - name: a missing token is no outage
    client: {token: ""}
    steps:
      - {check: {policy: five, key: $key}, error: unauthenticated}
      - {charge: {policy: five, key: $key, cost: 1}, error: unauthenticated}

  - name: TLS
    client: {addrs: [tls], tls: true}
    steps:
      - {check: {policy: five, key: $key}, want: {remaining: 4, degraded: false}}

  - name: failover
    client: {addrs: [dead, dead, dead, silent, nodes], timeout_ms: 4000}
    steps:
      - {check: {policy: five, key: $key}, want: {remaining: 4, degraded: false}}

  - name: a charge whose answer is lost counts once
    client: {addrs: [lossy]}
    except: go # which gives it no id of its own
    steps:
      - {charge: {policy: five, key: $key, cost: 2}, want: {remaining: 3, repeated: true}}

  - name: a refund whose answer is lost counts once
    client: {addrs: [lossy]}
    except: go
    steps:
      - {refund: {policy: five, key: $key, cost: 2}, want: {repeated: true}}

  - name: an outage allows by default
    client: {addrs: [dead], timeout_ms: 200}
    steps:
      - {check: {policy: five, key: $key}, want: {allowed: true, degraded: true}}
      - {batch: {checks: [{policy: five, key: $key}]}, want: {results: [{allowed: true, degraded: true}]}}
      - {refund: {policy: five, key: $key, cost: 1}, error: unavailable}

  - name: an outage may deny
    client: {addrs: [silent], timeout_ms: 200, on_failure: deny}
    steps:
      - {check: {policy: five, key: $key}, want: {allowed: false, degraded: true, reason: unavailable}}

  # The Go client speaks another protocol, on the gRPC port.
  - {name: the HTTP port, except: go, client: {addrs: [http]}, steps: &refused [{check: {policy: five, key: $key}, error: not_weir}]}
  - {name: the gRPC port, except: go, client: {addrs: [grpc]}, steps: *refused}
  - {name: a real Redis, except: go, client: {addrs: [redis]}, steps: *refused}
  - {name: TLS to a port without, except: go, client: {tls: true}, steps: *refused}
  - {name: no TLS to a port with, except: go, client: {addrs: [tls]}, steps: *refused}
