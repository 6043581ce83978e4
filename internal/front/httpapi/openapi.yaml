openapi: 3.1.0
info:
  title: Weir
  version: "1"
  description: >-
    The HTTP API of a Weir node. Any node answers for any key. A body is read
    as JSON whatever its content type, and may be up to 4 MiB.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - bearer: []
  - {}

paths:
  /v1/check:
    post:
      operationId: check
      summary: Decide, and charge the cost if it is allowed.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Denied"}
        "503":
          description: >-
            A result if the key's usage is out of reach and the policy's
            on_failure is deny. A problem if the node is full or shutting down.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Result"}
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
  /v1/peek:
    post:
      operationId: peek
      summary: Say what a check would decide, and charge nothing.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/charge:
    post:
      operationId: charge
      summary: Record usage that already happened, even past the limit. Needs a cost.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/refund:
    post:
      operationId: refund
      summary: Give a cost back. Needs a cost.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/renew:
    post:
      operationId: renew
      summary: Start a ticket's leases afresh. A 409 once one has run out.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Renewal"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/settle:
    post:
      operationId: settle
      summary: Free a ticket's slots, and correct its costs. Settling again changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Settlement"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/reset:
    post:
      operationId: reset
      summary: Forget a key's usage, or one limit's. An admin operation.
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/grant:
    post:
      operationId: grant
      summary: Raise one fixed-window or calendar limit of a key until its window ends. Needs an amount. An admin operation.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/assign:
    post:
      operationId: assign
      summary: Store a key's tier and its own numbers or, with neither, remove them. An admin operation.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Assignment"}
      responses:
        "200":
          description: It is on two nodes' disks.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Assignment"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/usage:
    get:
      operationId: usage
      summary: Streams a row for each key and limit of a policy. An admin operation.
      parameters:
        - {name: policy, in: query, required: true, schema: {type: string}}
        - {name: window, in: query, schema: {type: string, enum: [current, previous], default: current}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
      responses:
        "200":
          description: The rows. If some may be missing, the last line says why, and the connection is cut.
          content:
            application/json:
              schema:
                type: object
                required: [usage, complete]
                properties:
                  usage: {type: array, items: {$ref: "#/components/schemas/Usage"}}
                  complete: {type: boolean}
                  error: {type: string, description: Why it is not complete.}
            text/csv: {}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/assignments:
    get:
      operationId: assignments
      summary: Streams the assignments of a policy, or of all. An admin operation.
      parameters:
        - {name: policy, in: query, schema: {type: string}}
      responses:
        "200":
          description: The rows. If some may be missing, the last line says why, and the connection is cut.
          content:
            application/json:
              schema:
                type: object
                required: [assignments, complete]
                properties:
                  assignments: {type: array, items: {$ref: "#/components/schemas/Assignment"}}
                  complete: {type: boolean}
                  error: {type: string, description: Why it is not complete.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: assignMany
      summary: Store up to 1,000 assignments. One that is invalid refuses them all. An admin operation.
      description: After a 503 or 504 some may be stored, and it is safe to send them all again.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [assignments]
              properties:
                assignments: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Assignment"}}
                dry_run: {type: boolean, default: false, description: Only say whether they are valid.}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {type: object}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/batch:
    post:
      operationId: batch
      summary: Make up to 1,000 checks. One invalid check refuses them all.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Batch"}
      responses:
        "200":
          description: The results, in order, whether allowed or not.
          headers:
            Retry-After:
              description: If a check is denied, seconds until the one that binds passes. Absent if no wait helps.
              schema: {type: integer}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchResult"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownPolicy"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/auth:
    get:
      operationId: forwardAuth
      summary: Applies the routes to the request that a proxy describes.
      description: >-
        Takes any method, and the visitor's own headers. Admits a trusted
        proxy, or a caller with the API token in X-Weir-Token.
      security: [{}, {weirToken: []}]
      parameters:
        - $ref: "#/components/parameters/ForwardedMethod"
        - $ref: "#/components/parameters/ForwardedUri"
        - $ref: "#/components/parameters/ForwardedHost"
        - $ref: "#/components/parameters/ForwardedFor"
      responses:
        "200": {$ref: "#/components/responses/Admitted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429":
          description: Denied, with the limit headers of a check, in a form fit to show the visitor.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/auth/nginx:
    get:
      operationId: forwardAuthNginx
      summary: The same as /v1/auth, but denies with 403, as nginx's auth_request needs.
      security: [{}, {weirToken: []}]
      parameters:
        - $ref: "#/components/parameters/ForwardedMethod"
        - $ref: "#/components/parameters/ForwardedUri"
        - $ref: "#/components/parameters/ForwardedHost"
        - $ref: "#/components/parameters/ForwardedFor"
      responses:
        "200": {$ref: "#/components/responses/Admitted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403":
          description: Denied, with the limit headers of a check and no body.
          headers:
            X-Weir-Status:
              description: The status for the visitor.
              schema: {type: integer, enum: [429, 503]}
            X-Weir-Message:
              description: The message for the visitor.
              schema: {type: string}
  /v1/auth/ingress-nginx:
    get:
      operationId: forwardAuthIngressNginx
      summary: The same as /v1/auth/nginx, for the headers that ingress-nginx sends to its auth-url.
      security: [{}, {weirToken: []}]
      parameters:
        - {name: X-Original-Method, in: header, required: true, schema: {type: string}}
        - {name: X-Original-URL, in: header, required: true, schema: {type: string}}
        - {name: host, in: query, description: "The host by which nginx routed, in place of the URL's.", schema: {type: string}}
        - $ref: "#/components/parameters/ForwardedFor"
      responses:
        "200": {$ref: "#/components/responses/Admitted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {description: "Denied, with the headers of /v1/auth/nginx."}
  /v1/auth/envoy/:
    get:
      operationId: forwardAuthEnvoy
      summary: The same as /v1/auth, for Envoy's ext_authz with the path_prefix /v1/auth/envoy.
      description: The method, Host and the rest of the path are the visitor's.
      security: [{}, {weirToken: []}]
      parameters:
        - {name: X-Forwarded-For, in: header, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Admitted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429":
          description: Denied for any reason, in a form fit to show the visitor.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
  /v1/status:
    get:
      operationId: status
      summary: This node's view of itself and of the cluster.
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/cluster:
    get:
      operationId: cluster
      summary: Every node's status and counts. It holds no key.
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Cluster"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/access:
    get:
      operationId: access
      summary: What the request's token opens.
      security: [{}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Access"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/policies:
    get:
      operationId: policies
      summary: This node's policies, with their limits, tiers and routes. It holds no key.
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Policies"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/history:
    get:
      operationId: history
      summary: The cluster's decisions under each policy, step by step. It holds no key.
      parameters:
        - {name: span, in: query, schema: {type: string, enum: [5m, 1h, 24h], default: 5m}}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/History"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/events:
    get:
      operationId: events
      summary: The last day's joins, leaves, deaths, reloads, evictions and problems.
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Events"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/actions:
    get:
      operationId: actions
      summary: The last day's admin actions. An admin operation.
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Events"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/heap:
    get:
      operationId: heap
      summary: This node's heap profile, for `go tool pprof`. An admin operation.
      responses:
        "200":
          description: Done.
          content:
            application/octet-stream: {}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/top:
    get:
      operationId: top
      summary: The keys denied most in a span of time. An admin operation.
      parameters:
        - {name: span, in: query, schema: {type: string, enum: [5m, 1h, 24h], default: 5m}}
        - {name: policy, in: query, schema: {type: string}}
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Top"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/inspect:
    post:
      operationId: inspect
      summary: Where a key stands under every policy, and why. An admin operation.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Query"}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Inspection"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/overrides:
    get:
      operationId: overrides
      summary: The 500 overrides that end soonest. An admin operation.
      parameters:
        - {name: policy, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overrides"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/override:
    post:
      operationId: override
      summary: Deny or allow a key outright for a time, or lift that. An admin operation.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/OverrideRequest"}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Override"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /v1/forget:
    post:
      operationId: forget
      summary: Stop waiting for a member that went without leaving. An admin operation.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MemberName"}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/MemberName"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
  /v1/backup:
    get:
      operationId: backup
      summary: A backup file with one partition. `weir backup` joins all 1,024 in one file. An admin operation.
      parameters:
        - {name: partition, in: query, required: true, schema: {type: integer, minimum: 0, maximum: 1023}}
      responses:
        "200":
          description: Done.
          content:
            application/octet-stream: {}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/restore:
    post:
      operationId: restore
      summary: Merge a backup file into the cluster's usage. Twice is the same as once. An admin operation.
      description: Nothing is applied unless the whole file is sound. After a 503 or 504 a part may be, and it is safe to send it again.
      requestBody:
        required: true
        content:
          application/octet-stream: {}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: object
                required: [partitions]
                properties:
                  partitions: {type: integer, description: How many the file had.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413":
          description: The body is over 16 MiB and over half of the node's memory budget.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/UnknownOutcome"}
  /metrics:
    get:
      operationId: metrics
      summary: This node's metrics, for Prometheus.
      security: []
      responses:
        "200":
          description: Done.
          content:
            text/plain: {}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503":
          description: Too many scrapes are in flight.
          content:
            text/plain: {}
  /:
    get:
      operationId: dashboard
      summary: The dashboard.
      security: []
      responses:
        "200":
          description: Done.
          content:
            text/html: {}
        "403": {$ref: "#/components/responses/Forbidden"}
  /assets/{file}:
    get:
      operationId: dashboardFile
      summary: One of the dashboard's files.
      security: []
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: Done.
          content:
            text/css: {}
            text/javascript: {}
            image/svg+xml: {}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: There is no such file.
          content:
            text/plain: {}
  /healthz:
    get:
      operationId: health
      summary: Whether the process is alive.
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
  /readyz:
    get:
      operationId: ready
      summary: Whether to send this node traffic.
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /openapi.yaml:
    get:
      operationId: openapi
      summary: This document.
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: The API token or the admin token, where the node has one.
    weirToken:
      type: apiKey
      in: header
      name: X-Weir-Token
      description: The API token, for forward-auth from a caller that is not a trusted proxy.

  parameters:
    IdempotencyKey: {name: Idempotency-Key, in: header, description: "The id, where the body has none.", schema: {type: string}}
    ForwardedMethod: {name: X-Forwarded-Method, in: header, required: true, schema: {type: string}}
    ForwardedUri: {name: X-Forwarded-Uri, in: header, required: true, schema: {type: string}}
    ForwardedHost: {name: X-Forwarded-Host, in: header, schema: {type: string}}
    ForwardedFor: {name: X-Forwarded-For, in: header, description: Counts only from a trusted proxy., schema: {type: string}}

  requestBodies:
    Request:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Request"}

  headers:
    Limit:
      description: The capacity of the limit that binds.
      schema: {type: integer}
    Remaining:
      description: What is left of it.
      schema: {type: integer}
    Reset:
      description: When its usage is back at zero, in Unix seconds, rounded up.
      schema: {type: integer}

  responses:
    OK:
      description: Yes.
      content:
        text/plain: {}
    Admitted:
      description: Allowed, with no body. It has the limit headers of a check if any check applied.
    Result:
      description: The key's standing after the operation.
      headers:
        X-RateLimit-Limit: {$ref: "#/components/headers/Limit"}
        X-RateLimit-Remaining: {$ref: "#/components/headers/Remaining"}
        X-RateLimit-Reset: {$ref: "#/components/headers/Reset"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Result"}
    Denied:
      description: Denied. Nothing was charged.
      headers:
        X-RateLimit-Limit: {$ref: "#/components/headers/Limit"}
        X-RateLimit-Remaining: {$ref: "#/components/headers/Remaining"}
        X-RateLimit-Reset: {$ref: "#/components/headers/Reset"}
        Retry-After:
          description: Seconds until the same check passes, rounded up. Absent if no wait helps.
          schema: {type: integer}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Result"}
    Invalid:
      description: The request is malformed. Nothing was charged.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unauthenticated:
      description: The token is missing or wrong.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Forbidden:
      description: The token does not open this operation, the operation is off, or another site's page sent the request.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    UnknownPolicy:
      description: No policy has that name.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Conflict:
      description: The request contradicts an earlier one, as when its id was used with other arguments. Nothing was changed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TooSlow:
      description: The body did not arrive in time. Nothing was charged.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TooLarge:
      description: The body is over 4 MiB.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unavailable:
      description: Nothing was done. The request may be sent again, here or to another node.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    UnknownOutcome:
      description: The operation may or may not have been applied. Sending it again could apply it twice, unless it has an id.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Amount: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}
    Request:
      type: object
      additionalProperties: false
      required: [policy, key]
      properties:
        policy: {type: string, minLength: 1, maxLength: 128, description: "Up to 128 bytes. With limits, any name that the policy file does not define."}
        key: {type: string, minLength: 1, maxLength: 1024, description: "Up to 1,024 bytes."}
        cost:
          $ref: "#/components/schemas/Amount"
          description: In a check it defaults to 1, and 0 makes a peek. A charge or a refund must give it.
        tier: {type: string, description: One of the policy's tiers.}
        limits:
          type: array
          minItems: 1
          maxItems: 16
          items: {$ref: "#/components/schemas/Limit"}
          description: The limits, inline.
        starts_on: {type: integer, minimum: 1, maximum: 31, description: The day on which this key's calendar months start.}
        at: {type: string, description: "Refund only: the at of a check's answer, unchanged, to give back that check's usage and no other."}
        name: {type: string, description: "The one limit that a reset forgets, or that a grant raises."}
        id: {$ref: "#/components/schemas/ID"}
        amount: {$ref: "#/components/schemas/Amount", description: "Grant only: what it adds."}
        costs: {$ref: "#/components/schemas/Costs"}
        reserve: {type: boolean, description: "Check only: asks for a ticket, with which to correct the costs later."}
        wait: {type: string, description: "Check only, and not in a batch: how long it may wait for its turn, such as 30s. At most 5m."}
        ticket: {$ref: "#/components/schemas/Ticket", description: "Renew and settle only, in place of the policy and the key."}
    Costs:
      type: object
      description: The cost in each unit. One that is left out costs 0, but denies while its limit has nothing left.
      additionalProperties: {$ref: "#/components/schemas/Amount"}
    Ticket: {type: string, description: Given to an allowed check or batch that reserved or took a slot. It contains the keys.}
    Renewal:
      type: object
      additionalProperties: false
      required: [ticket]
      properties:
        ticket: {$ref: "#/components/schemas/Ticket"}
    Settlement:
      type: object
      additionalProperties: false
      required: [ticket]
      properties:
        ticket: {$ref: "#/components/schemas/Ticket"}
        cost: {$ref: "#/components/schemas/Amount", description: "What it really cost, under the limits that have no unit."}
        costs: {$ref: "#/components/schemas/Costs", description: What it really cost in each unit. One that is left out stays as it was charged.}
    ID: {type: string, minLength: 1, maxLength: 128, description: "Makes a check, charge, refund or grant safe to send again: for 10 minutes it is applied once."}
    Usage:
      type: object
      required: [policy, key, limit_name, tier, used, limit]
      properties:
        policy: {type: string}
        key: {type: string}
        limit_name: {type: string}
        tier: {type: string, description: Empty for the base limits.}
        used: {type: integer, format: int64}
        limit: {$ref: "#/components/schemas/Amount"}
        window_start: {type: string, format: date-time, description: Only for a limit that has fixed windows.}
        window_end: {type: string, format: date-time}
    Assignment:
      type: object
      additionalProperties: false
      required: [policy, key]
      properties:
        policy: {type: string}
        key: {type: string, description: The key exactly as it is stored.}
        tier: {type: string, description: For the requests that name none.}
        limits:
          type: object
          description: The key's own numbers, by the name of their limit.
          additionalProperties:
            type: object
            additionalProperties: false
            properties:
              limit: {$ref: "#/components/schemas/Amount"}
              burst: {$ref: "#/components/schemas/Amount"}
    Limit:
      type: object
      additionalProperties: false
      required: [limit]
      properties:
        name: {type: string, description: Needed where there are several limits.}
        algorithm: {type: string, enum: [token_bucket, fixed_window, sliding_log, sliding_window, concurrency]}
        limit: {$ref: "#/components/schemas/Amount"}
        burst: {$ref: "#/components/schemas/Amount"}
        per: {type: string, description: "From 1ms to 10 years: 250ms, 10s, 1h30m, 30d."}
        calendar: {type: string, enum: [day, week, month, year]}
        timezone: {type: string, description: An IANA name. The default is UTC.}
        starts_on: {type: integer, minimum: 1, maximum: 31}
        unit: {type: string, description: The one of a request's costs that it counts.}
        lease: {type: string, description: "Concurrency only: how long a slot is held unless it is renewed."}
    Batch:
      type: object
      additionalProperties: false
      required: [checks]
      properties:
        checks:
          type: array
          minItems: 1
          maxItems: 1000
          items: {$ref: "#/components/schemas/Request"}
        atomic: {type: boolean, default: false, description: "If one check is denied, charge none."}
        id: {$ref: "#/components/schemas/ID", description: The id of each check that has none of its own.}
        reserve: {type: boolean, description: "Asks for a ticket, as it does in any of the checks."}
    Result:
      type: object
      description: The figures are those of the limit that binds. Waits are rounded up.
      required: [allowed, limit, remaining, used, reset_after_ms, retry_after_ms, degraded, at, limits]
      properties:
        allowed: {type: boolean}
        limit: {$ref: "#/components/schemas/Amount"}
        remaining: {$ref: "#/components/schemas/Amount"}
        used: {type: integer, format: int64, description: It may be above the limit.}
        reset_after_ms: {type: integer, format: int64, description: The wait until usage is back at zero.}
        retry_after_ms: {type: integer, format: int64, description: The wait until a denied check passes. 0 if no wait helps.}
        degraded: {type: boolean, description: The key's usage was out of reach or may be incomplete.}
        would_deny: {type: boolean, description: A shadow policy allowed what it would have denied.}
        repeated: {type: boolean, description: "An earlier try with this id was applied, and this one changed nothing."}
        reason: {type: string, enum: [over_limit, cost_exceeds_limit, blocked, unavailable, penalty]}
        ticket: {$ref: "#/components/schemas/Ticket"}
        message: {type: string, description: "The reason, for people."}
        at: {type: string, description: "The time of the decision, in RFC 3339 to the nanosecond. Keep it as a string for a refund."}
        limits:
          type: array
          items: {$ref: "#/components/schemas/LimitResult"}
    LimitResult:
      type: object
      required: [name, allowed, limit, remaining, used, reset_after_ms, retry_after_ms]
      properties:
        name: {type: string}
        allowed: {type: boolean}
        limit: {$ref: "#/components/schemas/Amount"}
        remaining: {$ref: "#/components/schemas/Amount"}
        used: {type: integer, format: int64}
        reset_after_ms: {type: integer, format: int64}
        retry_after_ms: {type: integer, format: int64}
    BatchResult:
      type: object
      required: [allowed, results]
      properties:
        allowed: {type: boolean, description: Every check was allowed.}
        ticket: {$ref: "#/components/schemas/Ticket"}
        results:
          type: array
          items: {$ref: "#/components/schemas/Result"}
    Status:
      type: object
      description: It has further fields, for operators.
      additionalProperties: true
      required: [name, ready, settled, members]
      properties:
        name: {type: string}
        ready: {type: boolean}
        settled: {type: boolean, description: "The node holds just its own partitions, each with a current backup where there is a second node."}
        members:
          type: array
          description: The live nodes.
          items:
            type: object
            additionalProperties: true
            required: [name]
            properties:
              name: {type: string}
        problems:
          type: array
          description: What needs an operator on this node, at most one of each kind.
          items:
            type: object
            required: [kind, text]
            properties:
              kind: {type: string, description: "A fixed word, such as member_missing or policy_file."}
              text: {type: string, description: For people.}
    MemberName:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string}
    Silent: {type: array, items: {type: string}, description: The members that did not answer.}
    Cluster:
      type: object
      required: [asked, nodes, holders, problems, silent, truncated]
      properties:
        asked: {type: string, description: The node that gathered this.}
        nodes:
          type: array
          description: Each node's status, with the counts of its 200 busiest policies under decisions.
          items: {$ref: "#/components/schemas/Status"}
        holders: {type: array, items: {type: integer}, description: "Each partition's holder as an index into nodes, or -1."}
        problems: {type: array, items: {type: string}, description: "What needs attention, for people."}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    Access:
      type: object
      required: [known, api, admin, admin_off]
      properties:
        known: {type: boolean, description: The token is one of the node's.}
        api: {type: boolean}
        admin: {type: boolean}
        admin_off: {type: boolean, description: No token opens admin operations on this node.}
    Policies:
      type: object
      required: [fingerprint, policies]
      properties:
        fingerprint: {type: string}
        policies:
          type: array
          items:
            type: object
            required: [name, shadow, strict, on_failure, tiers, routes]
            properties:
              name: {type: string}
              shadow: {type: boolean}
              strict: {type: boolean}
              on_failure: {type: string, enum: [local, allow, deny]}
              penalty_seconds: {type: array, items: {type: number}, description: "The length of the first block, the second, and so on."}
              tiers:
                type: array
                description: The first has the base limits, and an empty name.
                items:
                  type: object
                  properties:
                    name: {type: string}
                    limits:
                      type: array
                      items: {type: object, properties: {definition: {$ref: "#/components/schemas/Limit"}, text: {type: string}}}
              routes:
                type: array
                items: {type: object, properties: {match: {type: string, description: Empty for every request.}, text: {type: string}}}
    Counts: {type: array, items: {type: integer, format: int64}}
    History:
      type: object
      required: [start, now, step_seconds, since, policies, silent, truncated]
      properties:
        start: {type: string, format: date-time, description: When the first step began. The last is still running.}
        now: {type: string, format: date-time}
        step_seconds: {type: integer}
        since: {type: string, format: date-time, description: When the oldest node started.}
        policies:
          type: array
          description: Up to 200 that had checks, the one that denied most first.
          items:
            type: object
            required: [policy, allowed, denied, would_deny, usage]
            properties:
              policy: {type: string}
              allowed: {$ref: "#/components/schemas/Counts"}
              denied: {$ref: "#/components/schemas/Counts"}
              would_deny: {$ref: "#/components/schemas/Counts"}
              usage: {$ref: "#/components/schemas/Counts", description: The checks that left their key in each tenth of its limit.}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    Events:
      type: object
      required: [events, silent, truncated]
      properties:
        events:
          type: array
          description: Up to 200, the newest first.
          items:
            type: object
            required: [at, kind, node, text]
            properties:
              at: {type: string, format: date-time}
              kind: {type: string, enum: [join, leave, death, reload, eviction, problem, recovery, action]}
              node: {type: string, description: "The node that it happened to, or that was asked for the action."}
              text: {type: string, description: For people.}
              policy: {type: string}
              key: {type: string}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    Denial:
      type: object
      required: [policy, key, count, limit, reason, shadow, last]
      properties:
        policy: {type: string}
        key: {type: string}
        count: {type: integer, description: "Exact at low rates, and otherwise an estimate."}
        limit: {type: string, description: The limit that bound in the last denial.}
        reason: {type: string, enum: [over_limit, cost_exceeds_limit, blocked, unavailable, penalty]}
        shadow: {type: boolean}
        last: {type: string, format: date-time}
    Top:
      type: object
      required: [keys, silent, truncated]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Denial"}}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    OverrideRequest:
      type: object
      additionalProperties: false
      required: [policy, key, action]
      properties:
        policy: {type: string}
        key: {type: string, description: The key exactly as it is stored.}
        action: {type: string, enum: [deny, allow, lift]}
        for: {type: string, description: "How long a deny or an allow lasts: 90s, 1h, 30d."}
    Override:
      type: object
      required: [policy, key, action]
      properties:
        policy: {type: string}
        key: {type: string}
        action: {type: string, enum: [deny, allow, lift]}
        until: {type: string, format: date-time}
    Overrides:
      type: object
      required: [overrides, silent, truncated]
      properties:
        overrides: {type: array, items: {$ref: "#/components/schemas/Override"}}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    Query:
      type: object
      additionalProperties: false
      required: [key]
      properties:
        key: {type: string, description: "Raw or digested, whole or a part of a key."}
        policy: {type: string, description: Leaves out the other policies.}
        cost: {$ref: "#/components/schemas/Amount", description: The cost of the check to judge. The default is 1.}
        admissions: {type: integer, minimum: 0, maximum: 100, description: How many of a sliding log's to list.}
        loose: {type: boolean, description: "Also finds, as parts, the keys that differ in letter case or in the white space around them."}
        server: {type: string, description: The --server of the commands in the answer.}
    Inspection:
      type: object
      required: [matches, silent, truncated]
      properties:
        matches:
          type: array
          description: Up to 50 whole matches and 50 parts, the most restricted first.
          items: {$ref: "#/components/schemas/Standing"}
        key: {type: string, description: The given key as it would be stored.}
        typo: {type: string, description: "What is wrong, if it looks like an address or a range but is neither."}
        digest: {type: string, description: "The key that a route would make of the given one, as a credential."}
        silent: {$ref: "#/components/schemas/Silent"}
        truncated: {type: boolean, description: There was more than a reply may hold.}
    Standing:
      type: object
      required: [policy, key, digest, part, inline, degraded, state, why, limits]
      properties:
        policy: {type: string}
        key: {type: string, description: The key as it is stored.}
        digest: {type: string, description: The key as logs show it.}
        part: {type: boolean, description: The given key is only a part of this one.}
        tier: {type: string}
        inline: {type: boolean}
        assignment: {$ref: "#/components/schemas/Assignment"}
        holder: {type: string}
        degraded: {type: boolean}
        state: {type: string, enum: [blocked, limited, would_limit, exempt, ok]}
        penalty: {type: boolean, description: A penalty blocks the key. Any reset ends it.}
        why: {type: string}
        until: {type: string, format: date-time, description: When the state ends by itself.}
        unblock: {type: string, description: The shell command that ends it now.}
        limits: {type: array, items: {$ref: "#/components/schemas/LimitUsage"}}
        override: {$ref: "#/components/schemas/Override"}
        denials: {$ref: "#/components/schemas/Denial"}
    LimitUsage:
      type: object
      required: [definition, text, capacity, used, remaining, allowed, reset_after_ms, retry_after_ms]
      properties:
        definition: {$ref: "#/components/schemas/Limit"}
        text: {type: string}
        capacity: {$ref: "#/components/schemas/Amount"}
        used: {type: integer, format: int64, description: Above the capacity where there is debt.}
        remaining: {$ref: "#/components/schemas/Amount"}
        allowed: {type: boolean}
        reset_after_ms: {type: integer, format: int64}
        retry_after_ms: {type: integer, format: int64}
        admissions:
          type: array
          description: A sliding log's newest records, newest first.
          items:
            type: object
            required: [at, cost]
            properties:
              at: {type: string, format: date-time}
              cost: {type: integer, format: int64}
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: Names the field at fault and the remedy.}
