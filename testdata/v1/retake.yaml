redact: ['$..ssn']
keep: ['$.response.body.token']
match_headers: [Stripe-Version]

rules:
  - name: timestamps
    ignore: ['$..createdAt']
  - name: orders
    scope: {kind: http, method: POST, url: '/orders$', test: '^TestCheckout'}
    unordered: ['$.request.body.tags']
    keyed: {paths: ['$.request.body.items'], by: sku}
    tolerance: {paths: ['$..total'], within: 0.01}
    time_tolerance: {paths: ['$.request.query.ts'], within: 5s}
    replace: {paths: ['$.request.path'], pattern: '^/v1/', with: '/v2/'}
    decode: {paths: ['$.request.body.data'], as: base64+json}
    similar: {paths: ['$.request.body.note'], threshold: 0.8}
  - name: no-sql
    scope: {test: '^TestCheckout'}
    ignore_dependency: [sql]
  - name: live-search
    scope: {url: '^http://localhost:9200/'}
    passthrough: true
  - name: login
    scope: {test: '^TestCheckout'}
    set:
      - {path: '$.request.header.Authorization', env: TEST_TOKEN}
      - {path: '$.request.query.tenant', value: acme}

gate:
  retries: 2
  required: ['^TestCheckout$']
  quarantine:
    - {test: TestWebhook, owner: payments, until: 2027-03-01, failure: 'timeout'}

record:
  sample: 0.1
  operations:
    'POST /orders/{id}': {sample: 1}
  include: ['/orders']
  exclude: ['/healthz']
  max_body: 1MB
  max_cases: 100
  max_disk: 2GiB
