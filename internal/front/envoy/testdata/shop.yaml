# The limits are yearly so that no window turns during a test.
domain: shop
descriptors:
  - key: user
    rate_limit: {unit: year, requests_per_unit: 3, name: per-user}
  - key: user
    value: admin
    rate_limit: {unlimited: true}
  - key: user
    value: banned
    rate_limit: {unit: YEAR, requests_per_unit: 0}
  - key: user
    value: free
  - key: site
    rate_limit: {unit: Year, requests_per_unit: 10}
    detailed_metric: true
    value_to_metric: true
    metadata: {team: [web, 1]}

  - key: path
    value: /files/*/raw*
    rate_limit: {unit: year, requests_per_unit: 21}
  - key: path
    value: /files/*
    share_threshold: true
    rate_limit: {unit: year, requests_per_unit: 22}
    descriptors:
      - key: user
        rate_limit: {unit: year, requests_per_unit: 23}
  - key: path
    value: /files/a/raw
    rate_limit: {unit: year, requests_per_unit: 24}
  - key: path
    rate_limit: {unit: year, requests_per_unit: 25}
    descriptors:
      - key: method
        rate_limit: {unit: year, requests_per_unit: 26}

  - key: port
    value: 8080
    rate_limit: {unit: year, requests_per_unit: 31}
  - key: port
    value: true
    rate_limit: {unit: year, requests_per_unit: 32}

  - key: plan
    value: pro
    rate_limit:
      unit: year
      requests_per_unit: 100
      replaces:
        - name: per-user
  - key: plan
    value: staff
    rate_limit: {unlimited: true, replaces: [{name: per-user}]}
  - key: trial
    shadow_mode: true
    rate_limit: {unit: year, requests_per_unit: 1}
  - key: model
    quota_mode: true
    rate_limit: {unit: year, requests_per_unit: 2}
