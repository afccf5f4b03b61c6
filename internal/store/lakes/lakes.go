package lakes

import (
	"context"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
	"lakeward/internal/store/azure"
	"lakeward/internal/store/gcs"
	"lakeward/internal/store/location"
	"lakeward/internal/store/object"
	"lakeward/internal/store/s3"
)

// Open opens one lake for a command, as the function from Opener does.
func Open(lake string) store.Store { return Opener(vfs.Default, object.Options{})(lake) }

// Opener returns the function that opens a lake, as config.ParseLake spells it.
// Its object stores share one budget. Opening does no I/O and cannot fail: what
// is wrong with a lake is the error of each call on it.
func Opener(files vfs.FS, o object.Options) func(lake string) store.Store {
	shared := object.NewShared(o)
	return func(lake string) store.Store {
		if !location.IsURL(lake) {
			return store.Local(files, lake)
		}
		switch place, err := location.Parse(lake); {
		case err != nil:
			return shared.Open(location.Location{Cloud: location.Cloud(location.Scheme(lake))}, func(context.Context) (object.Bucket, error) { return nil, err })
		case place.Cloud == location.S3:
			return shared.Open(place, func(ctx context.Context) (object.Bucket, error) { return s3.Connect(ctx, place.Bucket) })
		case place.Cloud == location.GCS:
			return shared.Open(place, func(ctx context.Context) (object.Bucket, error) { return gcs.Connect(ctx, place.Bucket) })
		default:
			// Other programs know a container only by a URL that names its account.
			settings := azure.Find(place)
			return shared.Open(settings.Place, func(context.Context) (object.Bucket, error) { return settings.Connect() })
		}
	}
}
