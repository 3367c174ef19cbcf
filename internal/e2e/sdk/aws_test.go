package sdk_test

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// awsConfig reads nothing from the environment, and knows no endpoint but url.
func awsConfig(s *replay.Session, url, key, sessionToken string) aws.Config {
	id := "PLANTEDACCESSKEYID00"
	if key != credential {
		id = "DUMMY"
	}
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &url, HTTPClient: s.Client(),
		Credentials:                credentials.NewStaticCredentialsProvider(id, key, sessionToken),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	}
}

func newS3(config aws.Config) *s3.Client {
	return s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = true, true })
}

// Over TLS the SDK frames an upload as aws-chunked, with a trailing checksum.
func TestS3OverTLS(t *testing.T) {
	const object = `{"password":"planted-in-an-object"}`
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			assert.Equal(t, "aws-chunked", r.Header.Get("Content-Encoding"))
			_, _ = io.Copy(io.Discard, r.Body)
			return
		}
		w.Header().Set("X-Amz-Checksum-Crc32", base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(object)))))
		sendJSON(w, 200, object)
	}))
	use := func(s *replay.Session, url, key string) {
		client := newS3(awsConfig(s, url, key, key))
		_, err := client.PutObject(s.Context(), &s3.PutObjectInput{Bucket: new("b"), Key: new("a b/é"), Body: strings.NewReader(object), ContentType: new("application/json")})
		require.NoError(t, err)
		got, err := client.GetObject(s.Context(), &s3.GetObjectInput{Bucket: new("b"), Key: new("a b/é")})
		require.NoError(t, err)
		defer got.Body.Close()
		body, err := io.ReadAll(got.Body) // which checks the sum
		assert.NoError(t, err)
		assert.Contains(t, string(body), "password")
	}
	file := testkit.Record(t, func(s *replay.Session) { use(s, server.URL, credential) }, replay.Base(server.Client().Transport))
	server.Close()
	replayWithEveryKey(t, file, server.URL, use)
}

func TestSQS(t *testing.T) {
	var stored string
	roundTrip(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ MessageBody string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&in))
		if r.Header.Get("X-Amz-Target") == "AmazonSQS.SendMessage" {
			stored = in.MessageBody
			fmt.Fprintf(w, `{"MessageId":"m1","MD5OfMessageBody":"%x"}`, md5.Sum([]byte(stored)))
			return
		}
		fmt.Fprintf(w, `{"Messages":[{"MessageId":"m1","Body":%q,"MD5OfBody":"%x"}]}`, stored, md5.Sum([]byte(stored)))
	}), func(s *replay.Session, url, key string) {
		client, queue := sqs.NewFromConfig(awsConfig(s, url, key, key)), url+"/1/jobs"
		_, err := client.SendMessage(s.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: new(`{"job":1}`)})
		require.NoError(t, err)
		out, err := client.ReceiveMessage(s.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue})
		require.NoError(t, err)
		assert.Equal(t, `{"job":1}`, *out.Messages[0].Body)
	})
}

func TestDynamoDB(t *testing.T) {
	text := func(s string) dynamotypes.AttributeValue { return &dynamotypes.AttributeValueMemberS{Value: s} }
	file := roundTrip(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := `{}`
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetItem") {
			body = `{"Item":{"id":{"S":"1"},"api_key":{"S":"planted-in-a-table"}}}`
		}
		w.Header().Set("X-Amz-Crc32", fmt.Sprint(crc32.ChecksumIEEE([]byte(body))))
		_, _ = io.WriteString(w, body)
	}), func(s *replay.Session, url, key string) {
		config := awsConfig(s, url, key, key)
		config.Logger = failingLogger{t} // where the SDK reports a wrong checksum
		client := dynamodb.NewFromConfig(config)
		item := map[string]dynamotypes.AttributeValue{"id": text("1"), "a": text("a"), "b": text("b"), "c": text("c"), "d": text("d")}
		_, err := client.TransactWriteItems(s.Context(), &dynamodb.TransactWriteItemsInput{
			TransactItems: []dynamotypes.TransactWriteItem{{Put: &dynamotypes.Put{TableName: new("t"), Item: item}}},
		})
		require.NoError(t, err)
		out, err := client.GetItem(s.Context(), &dynamodb.GetItemInput{TableName: new("t"), Key: map[string]dynamotypes.AttributeValue{"id": text("1")}})
		require.NoError(t, err)
		assert.Equal(t, text("1"), out.Item["id"])
	})
	assert.Contains(t, file.Text(), "ClientRequestToken")
}

type failingLogger struct{ t *testing.T }

func (l failingLogger) Logf(_ logging.Classification, format string, args ...any) {
	l.t.Errorf(format, args...)
}
