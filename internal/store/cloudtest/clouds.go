package cloudtest

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The servers' only user. Region is MinIO's, and not the one that clients try first.
const (
	Account = "lakewardtest"
	Secret  = "only-for-tests"
	Region  = "eu-west-3"
)

// AzureKey is Account's key in Azurite.
var AzureKey = base64.StdEncoding.EncodeToString([]byte(Secret))

// MinIO starts a server for s3:// lakes.
func MinIO(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{Lake: "s3://" + Bucket, variables: func(url string) []string {
		return []string{
			"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_S3=" + url, "AWS_ALLOW_HTTP=true", "AWS_REGION=" + Region, "AWS_DEFAULT_REGION=" + Region,
			"AWS_ACCESS_KEY_ID=" + Account, "AWS_SECRET_ACCESS_KEY=" + Secret, "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}
	}}
	s.start(tb, installMinIO, func(program, dir, port string) *exec.Cmd {
		cmd := exec.Command(program, "server", "--quiet", "--address", "127.0.0.1:"+port, dir)
		cmd.Env = []string{
			"MINIO_ROOT_USER=" + Account, "MINIO_ROOT_PASSWORD=" + Secret, "MINIO_SITE_REGION=" + Region,
			"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
		}
		return cmd
	}, func(ctx context.Context) error {
		_, err := s.AskS3(ctx, http.MethodPut, "")
		return err
	})
	return s
}

// AskS3 makes a signed request of MinIO's bucket, with a path and query after the bucket's name.
func (s *Server) AskS3(ctx context.Context, method, rest string) (string, error) {
	return s.askS3(ctx, method, rest, "")
}

// PutS3 puts an object in MinIO's bucket.
func (s *Server) PutS3(ctx context.Context, key, content string) error {
	_, err := s.askS3(ctx, http.MethodPut, (&url.URL{Path: "/" + key}).EscapedPath(), content)
	return err
}

func (s *Server) askS3(ctx context.Context, method, rest, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/"+Bucket+rest, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", digest)
	credentials := aws.Credentials{AccessKeyID: Account, SecretAccessKey: Secret}
	if err := signer.NewSigner().SignHTTP(ctx, credentials, request, digest, "s3", Region, time.Now(),
		func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true }); err != nil {
		return "", err
	}
	return answer(request)
}

func answer(request *http.Request) (string, error) {
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// FakeGCS starts a server for gs:// lakes.
func FakeGCS(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{Lake: "gs://" + Bucket, variables: func(url string) []string {
		const account = `GOOGLE_SERVICE_ACCOUNT_KEY={"gcs_base_url":%q,"disable_oauth":true,"client_email":"","private_key":"","private_key_id":""}`
		return []string{"STORAGE_EMULATOR_HOST=" + url, fmt.Sprintf(account, url), "GOOGLE_ALLOW_HTTP=true"}
	}}
	s.start(tb, installFakeGCS, func(program, _, port string) *exec.Cmd {
		return exec.Command(program, "-scheme", "http", "-host", "127.0.0.1", "-port", port, "-public-host", "127.0.0.1:"+port,
			"-external-url", s.URL, "-backend", "memory", "-log-level", "error")
	}, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/storage/v1/b", strings.NewReader(`{"name":"`+Bucket+`"}`))
		if err == nil {
			_, err = answer(request)
		}
		return err
	})
	return s
}

// Azurite starts a server for azblob:// lakes. It needs Node.js.
func Azurite(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{Lake: "azblob://" + Bucket, variables: func(url string) []string {
		return []string{
			fmt.Sprintf("AZURE_STORAGE_CONNECTION_STRING=AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", Account, AzureKey, url),
			"AZURE_STORAGE_ACCOUNT_NAME=" + Account, "AZURE_STORAGE_ACCOUNT_KEY=" + AzureKey, "AZURE_STORAGE_ENDPOINT=" + url + "/" + Account,
			"AZURE_ALLOW_HTTP=true", "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
		}
	}}
	s.start(tb, installAzurite, func(program, _, port string) *exec.Cmd {
		cmd := exec.Command(program, "--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck")
		cmd.Env = []string{"AZURITE_ACCOUNTS=" + Account + ":" + AzureKey}
		return cmd
	}, func(ctx context.Context) error {
		c, err := s.Container()
		if err == nil {
			_, err = c.Create(ctx, nil)
		}
		return err
	})
	return s
}

// Container returns a client of Azurite's container.
func (s *Server) Container() (*container.Client, error) {
	key, err := container.NewSharedKeyCredential(Account, AzureKey)
	if err != nil {
		return nil, err
	}
	return container.NewClientWithSharedKeyCredential(s.URL+"/"+Account+"/"+Bucket, key,
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: client, Retry: policy.RetryOptions{MaxRetries: -1}}})
}
