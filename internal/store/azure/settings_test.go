package azure

import (
	"os"
	"strings"
	"testing"

	"lakeward/internal/store/location"
)

// Find does no I/O, so none of these hosts is reached.
func TestFind(t *testing.T) {
	const own, endpoint = "abfss://c@own.dfs.core.windows.net/p", "https://own.blob.core.windows.net"
	for _, c := range []struct{ lake, variables, place, endpoint, secret string }{
		{"azblob://c/p", "", "azblob://c/p", "", ""},
		{"azblob://c/p", "ACCOUNT=Own KEY=k", own, endpoint, "k"},
		{"azblob://c/p", "ACCOUNT_NAME=own SAS_KEY=s", own, endpoint, "s"},
		{own, "KEY=k", own, endpoint, "k"},
		{"azblob://c/p", "CONNECTION_STRING=BlobEndpoint=" + endpoint + "/;SharedAccessSignature=sig=a;", own, endpoint + "/", "sig=a"},
		{
			"azblob://c/p", "ACCOUNT=other CONNECTION_STRING=accountname=own;AccountKey=k==;EndpointSuffix=core.chinacloudapi.cn\r\n",
			"abfss://c@own.dfs.core.chinacloudapi.cn/p", "https://own.blob.core.chinacloudapi.cn", "k==",
		},
		{own, "ACCOUNT=other SAS_TOKEN=s ENDPOINT=http://127.0.0.1:1", own, endpoint, ""},
		{own, "CONNECTION_STRING=BlobEndpoint=https://other.blob.core.windows.net;SharedAccessSignature=s", own, endpoint, ""},
	} {
		for _, pair := range os.Environ() {
			if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AZURE_STORAGE_") {
				t.Setenv(name, "")
			}
		}
		for pair := range strings.SplitSeq(c.variables, " ") {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv("AZURE_STORAGE_"+name, value)
		}
		place, err := location.Parse(c.lake)
		if s := Find(place); err != nil || s.Place.String() != c.place || s.endpoint != c.endpoint || s.key+s.sas != c.secret {
			t.Errorf("%s with %q gives %+v, %v", c.lake, c.variables, s, err)
		}
	}
}
