http:
  routers:
    app:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [weir-tier, weir, weir-headers]
      service: app
    weir:
      entryPoints: [weir]
      rule: Path(`/v1/auth`)
      # Fail open: with no node to answer, let the request through. Name
      # weir-nodes here to answer 502 or 504 instead.
      service: weir-or-allow

  middlewares:
    # A visitor must not choose a tier or an address. Set the tier after this, if at all.
    weir-tier:
      headers:
        customRequestHeaders:
          X-Tier: ""
          Forwarded: ""
    # A denial goes to the visitor as it is. Otherwise these headers are put on
    # the request, and weir-headers moves them to the response.
    weir:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/auth
        trustForwardHeader: false
        maxResponseBodySize: 65536
        authResponseHeaders:
          - X-RateLimit-Limit
          - X-RateLimit-Remaining
          - X-RateLimit-Reset
          - RateLimit
          - RateLimit-Policy
    weir-headers:
      plugin:
        weirheaders:
          headers:
            - X-RateLimit-Limit
            - X-RateLimit-Remaining
            - X-RateLimit-Reset
            - RateLimit
            - RateLimit-Policy
    # All requests share one turn through the nodes, so under load a retry can
    # draw the same dead node, until the health check notices. Hence so many.
    weir-retry:
      retry:
        attempts: 50
        timeout: 5s
        status: ["502", "504"]
    weir-down:
      plugin:
        weirdown: {}

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000 # your application
    weir-nodes:
      middlewares: [weir-down, weir-retry]
      loadBalancer:
        serversTransport: weir
        healthCheck: {path: /readyz, interval: 1s, timeout: 900ms}
        servers: # the nodes' --http addresses
          - url: http://127.0.0.1:7070
          - url: http://127.0.0.1:7170
          - url: http://127.0.0.1:7270
    weir-or-allow:
      failover:
        service: weir-nodes
        fallback: ping@internal
        # Not 503, with which Weir denies for a policy that has on_failure: deny.
        errors:
          status: ["502", "504"]

  serversTransports:
    weir:
      forwardingTimeouts:
        dialTimeout: 500ms
        responseHeaderTimeout: 2s
