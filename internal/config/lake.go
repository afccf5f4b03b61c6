package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"lakeward/internal/store/location"
)

// Each commit to an object store costs money.
const localCommitInterval, objectCommitInterval = time.Second, 5 * time.Second

// connectionSecret finds the secret of an Azure connection string.
var connectionSecret = regexp.MustCompile(`(?is)(AccountKey|SharedAccessSignature)=.*`)

// ParseLake returns the one spelling of a place for tables: an absolute path, or
// the URL of an object store without a trailing slash. Errors do not repeat the text.
func ParseLake(text string) (string, error) {
	text = strings.TrimSpace(text)
	scheme, rest, _ := strings.Cut(text, ":")
	switch {
	case connectionSecret.MatchString(text):
		return "", errors.New("a connection string is no lake; put it in AZURE_STORAGE_CONNECTION_STRING, and write azblob://container/prefix")
	case strings.EqualFold(scheme, "file") && strings.HasPrefix(rest, "/"): // Hadoop writes one slash.
		u, err := url.Parse(text)
		if err != nil || (u.Host != "" && u.Host != "localhost") || strings.ContainsAny(text, "?#") {
			return "", errors.New("not a local file URL; write it with three slashes, like file:///srv/lake")
		}
		return parseDirectory(u.Path)
	case location.IsURL(text):
		place, err := location.Parse(text)
		if err != nil {
			return "", err
		}
		return place.String(), nil
	case strings.HasPrefix(rest, "/") && location.IsURL(scheme+"://") && len(scheme) > 1:
		return "", errors.New("a URL needs two slashes, like s3://bucket/prefix; start a directory of this name with ./")
	}
	return parseDirectory(text)
}

// At returns the settings of the topic in another lake, as ParseLake spells it.
// A commit interval that nobody chose becomes the default of that kind of lake.
func (t Topic) At(lake string) Topic {
	t.Lake = lake
	switch {
	case !t.intervalByLake:
	case location.IsURL(lake):
		t.CommitInterval = objectCommitInterval
	default:
		t.CommitInterval = localCommitInterval
	}
	return t
}
