package amazon

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"
)

const (
	// rereadInterval is how soon a change to the files in ~/.aws counts.
	rereadInterval = 10 * time.Second
	// expiryMargin keeps credentials from running out between a request's signing and its arrival.
	expiryMargin = 30 * time.Second
)

// Load reads the environment and ~/.aws, and sends nothing. The region applies if those name none.
func Load(ctx context.Context, region string) (aws.Config, error) {
	settings, err := load(ctx, region)
	settings.Credentials = &provider{region: region, current: settings.Credentials, read: time.Now()}
	return settings, err
}

func load(ctx context.Context, region string) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region), config.WithLogger(logging.Nop{}), config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = max(o.ExpiryWindow, expiryMargin) }))
}

// provider reads the files again, as agents replace the temporary keys in them. The SDK never does.
type provider struct {
	region string

	mu      sync.Mutex
	current aws.CredentialsProvider
	read    time.Time
	// doubtful says that current has failed, or has keys from a file.
	doubtful bool
}

func (p *provider) choose(ctx context.Context) aws.CredentialsProvider {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doubtful && time.Since(p.read) >= rereadInterval {
		p.read = time.Now()
		// A file that is caught half written must not make us the machine's role for good.
		if settings, err := load(ctx, p.region); err == nil && !aws.IsCredentialsProvider(settings.Credentials, (*ec2rolecreds.Provider)(nil)) &&
			!aws.IsCredentialsProvider(settings.Credentials, (*endpointcreds.Provider)(nil)) {
			p.current = settings.Credentials
		}
	}
	return p.current
}

func (p *provider) Retrieve(ctx context.Context) (aws.Credentials, error) {
	c, err := p.choose(ctx).Retrieve(ctx)
	p.mu.Lock()
	p.doubtful = err != nil || strings.HasPrefix(c.Source, "SharedConfigCredentials")
	p.mu.Unlock()
	if failure, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(failure.Error(), "process output: ") {
		// The SDK quotes all that the program printed.
		err = errors.New("the output of credential_process is not the JSON that AWS documents; run it by hand to see")
	}
	// A secret that came from a file into a variable often ends with a newline.
	c.AccessKeyID, c.SecretAccessKey, c.SessionToken = strings.TrimSpace(c.AccessKeyID), strings.TrimSpace(c.SecretAccessKey), strings.TrimSpace(c.SessionToken)
	return c, err
}
