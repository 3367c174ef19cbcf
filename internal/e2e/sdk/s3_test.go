package sdk_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func TestRealS3(t *testing.T) {
	endpoint := os.Getenv("RETAKE_TEST_S3")
	if endpoint == "" {
		t.Skip("RETAKE_TEST_S3 does not name an S3 server; start_s3 in .ci/s3.sh starts one")
	}
	bucket := new("retake-" + strings.ToLower(rand.Text()))
	first, last := make([]byte, 5<<20), []byte("the end\r\n") // S3 takes no smaller first part
	_, _ = rand.Read(first)

	use := func(s *replay.Session, url, key string) {
		ctx, client := s.Context(), newS3(awsConfig(s, url, key, ""))
		read := func(body io.ReadCloser) []byte {
			defer body.Close()
			data, err := io.ReadAll(body)
			assert.NoError(t, err)
			return data
		}
		_, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
		require.NoError(t, err)
		small, large := new("notes/a b+é.txt"), new("large.bin")
		_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: small, Body: strings.NewReader("hello")})
		require.NoError(t, err)

		upload, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: large})
		require.NoError(t, err)
		var done types.CompletedMultipartUpload
		for i, data := range [][]byte{first, last} {
			number := new(int32(i + 1))
			part, err := client.UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: large, UploadId: upload.UploadId, PartNumber: number, Body: bytes.NewReader(data)})
			require.NoError(t, err)
			done.Parts = append(done.Parts, types.CompletedPart{ETag: part.ETag, PartNumber: number})
		}
		_, err = client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: large, UploadId: upload.UploadId, MultipartUpload: &done})
		require.NoError(t, err)

		got, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: small})
		require.NoError(t, err)
		assert.Equal(t, "hello", string(read(got.Body)))
		got, err = client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: large, Range: new("bytes=5242000-")})
		require.NoError(t, err)
		assert.Equal(t, string(first[5242000:])+string(last), string(read(got.Body)))

		list, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket})
		require.NoError(t, err)
		sizes := map[string]int64{}
		for _, object := range list.Contents {
			sizes[*object.Key] = *object.Size
		}
		assert.Equal(t, map[string]int64{*small: 5, *large: int64(len(first) + len(last))}, sizes)

		presigned, err := s3.NewPresignClient(client).PresignGetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: small})
		require.NoError(t, err)
		resp, err := s.Client().Get(presigned.URL)
		require.NoError(t, err)
		assert.Equal(t, "hello", string(read(resp.Body)))

		_, err = client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: new("missing")})
		assert.ErrorAs(t, err, new(*types.NoSuchKey))
	}
	file := testkit.Record(t, func(s *replay.Session) { use(s, endpoint, credential) })

	// The server is shared and stays up, so the replays are pointed at a stopped one.
	stopped := serve(t, nil)
	stopped.Close()
	replayWithEveryKey(t, file, stopped.URL, use)
}
