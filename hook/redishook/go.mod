module github.com/retake/retake/hook/redishook

go 1.26.0

replace github.com/retake/retake => ../..

require (
	github.com/go-json-experiment/json v1.27.2
	github.com/redis/go-redis/v9 v9.24.0
	github.com/retake/retake v0.0.0-20261231003724-d0be143c264e
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/andybalholm/brotli v1.3.0 // indirect
	github.com/aymanbagabas/go-udiff v0.4.2 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/felixge/httpsnoop v1.1.0 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/jonboulle/clockwork v0.5.0 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/natefinch/atomic v1.0.1 // indirect
	github.com/theory/jsonpath v0.12.3 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
