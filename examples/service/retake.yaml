record:
  exclude: ['^/healthz$']

rules:
  - name: local-login
    set: {path: '$.request.header.Authorization', value: 'Bearer local-token'}
