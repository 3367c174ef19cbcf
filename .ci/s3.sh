# shellcheck shell=bash
# start_s3 DIR starts SeaweedFS on loopback with its data in DIR, exports
# RETAKE_TEST_S3 and appends the server's process id to pids.
start_s3() {
  # Eight ports from here, below the range that the kernel gives to clients.
  local dir=$1 port=$((20000 + RANDOM % 1000 * 10)) pid
  mkdir -p "$dir"
  # internal/e2e/sdk/s3_test.go signs with these keys.
  cat >"$dir/s3.json" <<'JSON'
{"identities": [{
  "name": "test",
  "credentials": [{"accessKey": "PLANTEDACCESSKEYID00", "secretKey": "planted-credential-0123456789"}],
  "actions": ["Admin", "Read", "Write", "List", "Tagging"]
}]}
JSON
  weed -logdir="$dir" server -dir="$dir" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.volumeSizeLimitMB=64 -master.port="$port" -master.port.grpc=$((port + 1)) \
    -volume.max=32 -volume.minFreeSpace=0 -volume.preStopSeconds=0 -volume.port=$((port + 2)) -volume.port.grpc=$((port + 3)) \
    -filer -filer.port=$((port + 4)) -filer.port.grpc=$((port + 5)) -filer.localSocket="$dir/filer.sock" \
    -s3 -s3.config="$dir/s3.json" -s3.port=$((port + 6)) -s3.port.grpc=$((port + 7)) -s3.port.iceberg=0 -s3.localSocket="$dir/s3.sock" \
    >"$dir/log" 2>&1 &
  pid=$!
  pids+=("$pid")
  export RETAKE_TEST_S3=http://127.0.0.1:$((port + 6))

  local deadline=$((SECONDS + 90))
  until curl -fs --noproxy '*' -o /dev/null "$RETAKE_TEST_S3/healthz"; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      echo "SeaweedFS did not start:" >&2
      tail -n 30 "$dir/log" >&2
      return 1
    fi
    sleep 0.3
  done
}
