package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"lakeward/internal/credentials/amazon"
	"lakeward/internal/store/object"
)

const (
	// firstRegion is asked when none is configured, and names the bucket's own.
	firstRegion = "us-east-1"
	// virtualHostVariable is the one that delta-rs reads.
	virtualHostVariable = "AWS_VIRTUAL_HOSTED_STYLE_REQUEST"
)

// Connect finds the settings and credentials for a bucket.
func Connect(ctx context.Context, name string) (object.Bucket, error) {
	settings, err := amazon.Load(ctx, firstRegion)
	if err != nil {
		return nil, fmt.Errorf("reading AWS's settings: %w; check the AWS_* variables and ~/.aws/config", err)
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("found no AWS credentials: %w; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or give this machine a role", err)
	}
	var endpointErr error
	b := &bucket{name: &name, client: s3.NewFromConfig(settings, func(o *s3.Options) {
		// A silent retry of a conditional put reports our own object as another's.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Many servers know only Content-MD5, which every put has.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			// Its transport trusts AWS_CA_BUNDLE.
			o.HTTPClient = object.NewClientOf(client.GetTransport())
		}
		if o.BaseEndpoint != nil {
			o.UsePathStyle, endpointErr = needsPathStyle(*o.BaseEndpoint)
		}
	})}
	b.region.Store(&settings.Region)
	return b, endpointErr
}

// needsPathStyle assumes that only Amazon has a host name for each bucket.
func needsPathStyle(endpoint string) (bool, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return false, errors.New("AWS_ENDPOINT_URL is not an HTTP URL; write it like http://127.0.0.1:9000")
	}
	return !strings.HasSuffix(u.Hostname(), ".amazonaws.com") && !strings.EqualFold(os.Getenv(virtualHostVariable), "true"), nil
}

func (b *bucket) inRegion(o *s3.Options) { o.Region = *b.region.Load() }

// followRegion takes up the region that a refusal names, and reports whether
// the request was signed for another.
func (b *bucket) followRegion(response *http.Response) bool {
	region := response.Header.Get("X-Amz-Bucket-Region")
	if region == "" || response.Request == nil || strings.Contains(response.Request.Header.Get("Authorization"), "/"+region+"/") {
		return false
	}
	b.region.Store(&region)
	return true
}
