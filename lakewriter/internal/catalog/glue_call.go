package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"lakeward/internal/config"
	"lakeward/internal/credentials/amazon"
)

// glue signs its five calls itself. The SDK's client has hundreds, and is among its largest.
type glue struct {
	account, region, endpoint string
	credentials               aws.CredentialsProvider
	client                    *http.Client
}

func newGlue(ctx context.Context, c config.Catalogs) (*glue, error) {
	settings, err := amazon.Load(ctx, "")
	if err != nil {
		return nil, err
	}
	if settings.Region == "" {
		return nil, errors.New("no region is set for Glue; set AWS_REGION, or one in the AWS profile")
	}
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if built, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
		client.Transport = built.GetTransport() // It has AWS_CA_BUNDLE.
	}
	return &glue{c.Account, settings.Region, glueEndpoint(ctx, settings), settings.Credentials, client}, nil
}

// glueEndpoint chooses as the SDK's clients do. The environment comes before the profile, and in each
// the service's own endpoint before the general one.
func glueEndpoint(ctx context.Context, settings aws.Config) string {
	type source interface {
		GetServiceBaseEndpoint(ctx context.Context, service string) (string, bool, error)
		GetUseFIPSEndpoint(ctx context.Context) (aws.FIPSEndpointState, bool, error)
	}
	own := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"))
	var fips aws.FIPSEndpointState
	for _, s := range settings.ConfigSources {
		if s, ok := s.(source); ok {
			endpoint, _, _ := s.GetServiceBaseEndpoint(ctx, "Glue")
			state, _, _ := s.GetUseFIPSEndpoint(ctx)
			own, fips = cmp.Or(own, endpoint), cmp.Or(fips, state)
		}
	}
	ignored, _, _ := awsconfig.GetIgnoreConfiguredEndpoints(ctx, settings.ConfigSources)
	if own = cmp.Or(own, aws.ToString(settings.BaseEndpoint)); own != "" && !ignored {
		return strings.TrimRight(own, "/")
	}
	host := "glue"
	if fips == aws.FIPSEndpointStateEnabled {
		host += "-fips"
	}
	if host += "." + settings.Region + ".amazonaws.com"; strings.HasPrefix(settings.Region, "cn-") {
		host += ".cn"
	}
	return "https://" + host
}

func (g *glue) close() { g.client.CloseIdleConnections() }

func (g *glue) call(ctx context.Context, action string, name Name, input map[string]any) (_ object, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s at %s: %w", action, config.Redact(g.endpoint), err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if account := cmp.Or(name.Catalog, g.account); account != "" {
		input["CatalogId"] = account
	}
	body, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.endpoint+"/", bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("that is not a URL; check AWS_ENDPOINT_URL_GLUE and AWS_ENDPOINT_URL")
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AWSGlue."+action)
	own, err := g.credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding AWS credentials: %w", err)
	}
	digest := sha256.Sum256(body)
	if err := v4.NewSigner().SignHTTP(ctx, own, request, hex.EncodeToString(digest[:]), "glue", g.region, time.Now()); err != nil {
		return nil, err
	}
	return exchange(g.client, request, func(_ int, body object) *refusal {
		code := body.text("__type")
		if code = code[strings.LastIndex(code, "#")+1:]; code == "" {
			return nil
		}
		// The answer to a bad signature quotes what was signed.
		message := cmp.Or(body.text("Message"), body.text("message"))
		if own.SessionToken != "" {
			message = strings.ReplaceAll(message, own.SessionToken, "xxxxx")
		}
		return &refusal{code, message, map[string]error{"EntityNotFoundException": ErrMissing, "AlreadyExistsException": errExists}[code]}
	})
}
