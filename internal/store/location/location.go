package location

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Cloud is a kind of object store, by the scheme of its URLs.
type Cloud string

// The clouds.
const (
	S3    Cloud = "s3"
	GCS   Cloud = "gs"
	Azure Cloud = "azblob"
)

const (
	bucketBytesMax = 255
	// prefixBytesMax leaves room for tables and files in a key of 1,024 bytes.
	prefixBytesMax = 700
)

// AzureDomains are those of Azure's public, Chinese and US government clouds. A
// URL may name no other, as its host is sent this process's credentials.
var AzureDomains = []string{"core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"}

var (
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	azureHost     = regexp.MustCompile(`^([a-z0-9]+)\.(?:dfs|blob)\.(.+)$`)

	clouds = map[string]Cloud{
		"s3": S3, "s3a": S3, "s3n": S3, "gs": GCS, "gcs": GCS,
		"azblob": Azure, "az": Azure, "azure": Azure, "abfs": Azure, "abfss": Azure, "wasb": Azure, "wasbs": Azure,
	}
)

// Location is a place in an object store.
type Location struct {
	Cloud Cloud
	// Bucket is what Azure calls a container.
	Bucket string
	// Prefix has no slash at either end, and can be empty. It is never percent-decoded.
	Prefix string
	// Account and Domain are set if an Azure URL names them.
	Account, Domain string
}

// Scheme returns a URL's scheme in lower case, and nothing for a path.
func Scheme(text string) string {
	if match := schemePattern.FindStringSubmatch(text); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// IsURL tells a lake in an object store from one in a directory, once normalised.
func IsURL(lake string) bool { return Scheme(lake) != "" }

// Parse reads a URL.
func Parse(text string) (Location, error) {
	scheme := Scheme(text)
	if scheme == "" {
		return Location{}, errors.New("not a URL; write one like s3://bucket/prefix")
	}
	rest := text[len(scheme+"://"):]
	authority, prefix, _ := strings.Cut(rest, "/")
	l := Location{Cloud: clouds[scheme], Bucket: authority}
	container, host, hasHost := strings.Cut(authority, "@")
	switch {
	case scheme == "https" && l.setAccount(authority):
		l.Cloud = Azure
		l.Bucket, prefix, _ = strings.Cut(prefix, "/")
	case l.Cloud == "":
		return Location{}, fmt.Errorf("%.20s:// lakes are not supported; use a directory or an s3://, gs:// or azblob:// URL, and give a server's address in a variable such as AWS_ENDPOINT_URL", scheme)
	case hasHost && l.Cloud == Azure && l.setAccount(host):
		l.Bucket = container
	case hasHost && l.Cloud == Azure:
		return Location{}, errors.New("the host is no Azure storage account; write abfss://container@account.dfs.core.windows.net/prefix, and give credentials in the environment")
	}
	l.Prefix = strings.TrimRight(prefix, "/")
	return l, l.check(rest)
}

func (l *Location) setAccount(host string) bool {
	match := azureHost.FindStringSubmatch(strings.ToLower(host))
	if match == nil || !slices.Contains(AzureDomains, match[2]) {
		return false
	}
	l.Account, l.Domain = match[1], match[2]
	return true
}

func (l Location) check(rest string) error {
	switch {
	case strings.ContainsAny(rest, "?#"):
		return errors.New("a lake's URL takes no options; give the region, endpoint and credentials in the environment")
	case strings.ContainsAny(l.Bucket, "@:"):
		return errors.New("a lake's URL holds no credentials or port; give those in the environment, as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL do")
	case !bucketPattern.MatchString(l.Bucket), len(l.Bucket) > bucketBytesMax:
		return fmt.Errorf("no bucket is named; write %s://bucket/prefix", l.Cloud)
	case len(l.Prefix) > prefixBytesMax:
		return fmt.Errorf("the prefix is over %d bytes; choose a shorter one", prefixBytesMax)
	case l.Prefix != "" && (l.Prefix == "." || !fs.ValidPath(l.Prefix)),
		strings.Contains(l.Prefix, `\`), strings.ContainsFunc(l.Prefix, unicode.IsControl):
		return errors.New(`the prefix has an empty, "." or ".." part, a backslash or a control character; write it like lake/raw`)
	}
	return nil
}

// String is the one spelling of the place. Parse reads it back.
func (l Location) String() string {
	text := string(l.Cloud) + "://" + l.Bucket
	if l.Account != "" {
		text = "abfss://" + l.Bucket + "@" + l.Account + ".dfs." + l.Domain
	}
	if l.Prefix != "" {
		text += "/" + l.Prefix
	}
	return text
}
