---
version: 2
interactions:
    - id: 0
      request:
        proto: HTTP/1.1
        content_length: 15
        host: shop.example.com
        body: '{"sku":"tea-1"}'
        headers:
            authorization:
                - Bearer k7Qw93ZpLm20
            Content-Type:
                - application/json
        url: https://shop.example.com/orders?dry=1
        method: POST
      response:
        proto: HTTP/2.0
        content_length: 900
        body: |
            {"id":7,"by":"k7Qw93ZpLm20"}
            done
        headers:
            Content-Length:
                - "900"
            Content-Encoding:
                - gzip
            Date:
                - Tue, 03 Mar 2026 10:00:00 GMT
        status: 201 Created
        code: 201
        duration: 1840.5µs
