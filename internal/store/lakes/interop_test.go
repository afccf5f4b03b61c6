//go:build interop

package lakes

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"lakeward/internal/store"
	"lakeward/internal/store/cloudtest"
	"lakeward/internal/store/object"
)

func TestInteropGCS(t *testing.T) {
	server := cloudtest.FakeGCS(t)
	runSuite(t, server)
	t.Run("ignored condition", func(t *testing.T) { testIgnoredCondition(t, server) })
	t.Run("pages", func(t *testing.T) { testPages(t, server) })
}

func TestInteropAzure(t *testing.T) {
	server := cloudtest.Azurite(t)
	runSuite(t, server)
	client, err := server.Container()
	must(t, err)

	t.Run("parallel", func(t *testing.T) { testParallelParts(t, server) })
	t.Run("hierarchical namespace", func(t *testing.T) {
		r := newRig(t, server, object.Options{})
		r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			if query := request.URL.Query(); query.Has("delimiter") && strings.Contains(query.Get("startFrom"), "/") {
				refuse(http.StatusBadRequest, "InvalidQueryParameterValue")(w, request, server)
			} else {
				server.ServeHTTP(w, request)
			}
		})
		for _, name := range []string{"t/a", "t/b/c", "t/d"} {
			must(t, r.Put(t.Context(), name, nil))
		}
		folder := client.NewBlockBlobClient(strings.TrimPrefix(r.lake, server.Lake+"/") + "/t/b")
		_, err := folder.UploadBuffer(t.Context(), nil, &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}})
		must(t, err)
		walked := 0
		must(t, r.Walk(t.Context(), "t", func(store.Object) error { walked++; return nil }))
		if names, err := r.List(t.Context(), "t", "a"); err != nil || strings.Join(names, " ") != "b d" || walked != 3 {
			t.Errorf("listed %q, %v, and walked %d objects", names, err, walked)
		}
	})
	t.Run("names are stored unchanged", func(t *testing.T) {
		const name = `x=A%2FA/é +#?"`
		server.Setenv(t)
		must(t, Open(server.Lake+"/names").Put(t.Context(), name, nil))
		page, err := client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new("names/")}).NextPage(t.Context())
		if must(t, err); *page.Segment.BlobItems[0].Name != "names/"+name {
			t.Errorf("the blob is %s", *page.Segment.BlobItems[0].Name)
		}
	})
	t.Run("abort", func(t *testing.T) {
		server.Setenv(t)
		lake := Open(server.Lake + "/abort")
		must(t, lake.Put(t.Context(), "another's", []byte("kept")))
		for _, name := range []string{"ours", "another's"} {
			w, err := lake.Create(t.Context(), name)
			must(t, err)
			_, err = w.Write(make([]byte, object.PartBytes+1))
			must(t, err)
			w.Abort()
		}
		page, err := client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
			Prefix: new("abort/"), Include: container.ListBlobsInclude{UncommittedBlobs: true},
		}).NextPage(t.Context())
		if must(t, err); len(page.Segment.BlobItems) != 1 {
			t.Errorf("%d blobs are left, want 1", len(page.Segment.BlobItems))
		}
		rig{Store: lake}.wantObject(t, "another's", "kept")
	})
	t.Run("shared access signature", func(t *testing.T) {
		signed, err := client.GetSASURL(sas.ContainerPermissions{Read: true, Write: true, Delete: true, List: true}, time.Now().Add(time.Hour), nil)
		must(t, err)
		_, token, _ := strings.Cut(signed, "?")
		proxy := server.Proxy(t)
		proxy.Setenv(t)
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
		t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", "")
		t.Setenv("AZURE_STORAGE_SAS_TOKEN", "?"+token+"\n")
		lake := Open(server.Lake + "/signed")
		must(t, lake.PutIfAbsent(t.Context(), "a #?", nil))
		// Such a signature does not cover the query, so the proxy can change it.
		testPages(t, server.With("AZURE_STORAGE_CONNECTION_STRING=", "AZURE_STORAGE_ACCOUNT_KEY="))
		proxy.Set(cloudtest.Down)
		values, _ := url.ParseQuery(token)
		if err := lake.Put(t.Context(), "b", nil); err == nil || strings.Contains(err.Error(), url.QueryEscape(values.Get("sig"))) {
			t.Errorf("got %v", err)
		}
	})
}
