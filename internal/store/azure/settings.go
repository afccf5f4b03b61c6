package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"lakeward/internal/store/location"
	"lakeward/internal/store/object"
)

// Settings says where a container is and how to sign requests to it.
type Settings struct {
	// Place names the account, if that is known.
	Place              location.Location
	endpoint, key, sas string
}

// Find reads the environment, and does no I/O. What the environment says of one
// account is never used for another that the URL names.
func Find(place location.Location) Settings {
	// The SDK has a reader of connection strings, but it does not tell the account.
	fields := map[string]string{}
	for field := range strings.SplitSeq(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), ";") {
		name, value, _ := strings.Cut(field, "=")
		fields[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	s := Settings{Place: place, endpoint: fields["blobendpoint"], key: fields["accountkey"], sas: fields["sharedaccesssignature"]}
	account, domain := fields["accountname"], fields["endpointsuffix"]
	if account == "" && s.endpoint == "" {
		// The first names are those of Azure's CLI, the others those of delta-rs.
		account, s.endpoint = variable("ACCOUNT", "ACCOUNT_NAME"), variable("SERVICE_ENDPOINT", "ENDPOINT")
		s.key, s.sas = variable("KEY", "ACCOUNT_KEY"), variable("SAS_TOKEN", "SAS_KEY")
	}
	if named, err := location.Parse(strings.TrimRight(s.endpoint, "/") + "/" + place.Bucket); err == nil {
		account, domain = cmp.Or(account, named.Account), named.Domain
	}
	switch account = strings.ToLower(account); {
	case place.Account == "" && account != "":
		s.Place.Account, s.Place.Domain = account, cmp.Or(domain, location.AzureDomains[0])
	case account != "" && account != place.Account:
		s = Settings{Place: place}
	}
	if s.endpoint == "" && s.Place.Account != "" {
		s.endpoint = "https://" + s.Place.Account + ".blob." + s.Place.Domain
	}
	return s
}

func variable(name, other string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("AZURE_STORAGE_"+name), os.Getenv("AZURE_STORAGE_"+other)))
}

// Connect makes the client.
func (s Settings) Connect() (object.Bucket, error) {
	if s.endpoint == "" {
		return nil, errors.New("no Azure storage account is named; set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING, " +
			"or write the lake as abfss://container@account.dfs.core.windows.net/prefix")
	}
	u, err := url.Parse(s.endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the endpoint of Azure's storage is not an HTTP URL; write it like https://account.blob.core.windows.net")
	}
	client, err := s.client(u.JoinPath(s.Place.Bucket))
	if err != nil {
		return nil, fmt.Errorf("reading Azure's credentials: %w; check the AZURE_* variables", err)
	}
	return bucket{client}, nil
}

func (s Settings) client(u *url.URL) (*container.Client, error) {
	// A silent retry of a conditional put reports our own object as another's.
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: object.NewClient(), Retry: policy.RetryOptions{MaxRetries: -1}}}
	options.PerCallPolicies = []policy.Policy{startFrom{}}
	switch {
	case s.key != "":
		credential, err := container.NewSharedKeyCredential(s.Place.Account, s.key)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(u.String(), credential, options)
	case s.sas != "" || u.RawQuery != "":
		u.RawQuery = cmp.Or(strings.TrimPrefix(s.sas, "?"), u.RawQuery)
		return container.NewClientWithNoCredential(u.String(), options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(u.String(), credential, options)
}
