package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"lakeward/internal/store/object"
)

const (
	// statusResumeIncomplete answers every part but the last.
	statusResumeIncomplete = 308
	// statusCancelled answers an abort.
	statusCancelled = 499
)

// upload is a resumable upload. Parts side by side would have to be objects of
// their own, which a crash leaves behind and soft deletion bills for.
type upload struct {
	*bucket
	session string
	sum     checksum // of the parts that have been sent
}

func (b *bucket) Begin(ctx context.Context, key string) (object.Upload, error) {
	response, err := b.call(ctx, http.MethodPost, b.uploads("resumable", key), nil, nil)
	if err != nil {
		return nil, means(err, http.StatusNotFound, object.ErrNoBucket)
	}
	discard(response)
	session, err := url.Parse(response.Header.Get("Location"))
	if err != nil || session.Path == "" {
		return nil, errors.New("the answer names no upload")
	}
	// An emulator in a container does not know the address by which it is reached.
	return &upload{bucket: b, session: b.endpoint + session.RequestURI()}, nil
}

func (u *upload) InOrder() bool { return true }

// Send can repeat a part, since the server passes over the bytes that it has.
func (u *upload) Send(ctx context.Context, p object.Part) error {
	sum, err := u.sum.with(p.Body)
	if err != nil {
		return err
	}
	start := int64(p.Index) * object.PartBytes
	end := start + p.Body.Size()
	header := http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/*", start, end-1)}}
	if p.Last {
		header = http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/%d", start, end-1, end)}, "X-Goog-Hash": {sum.header()}}
	}
	response, err := u.call(ctx, http.MethodPut, u.session, header, p.Body)
	if err != nil {
		return err
	}
	discard(response)
	kept, complete := response.Header.Get("Range"), response.StatusCode != statusResumeIncomplete
	if complete != p.Last || (!complete && kept != fmt.Sprintf("bytes=0-%d", end-1)) {
		return fmt.Errorf("after %d bytes the store answered %d, with the range %.40q", end, response.StatusCode, kept)
	}
	u.sum = sum
	return nil
}

// Finish has nothing to do: the last part made the object.
func (u *upload) Finish(context.Context, int) error { return nil }

func (u *upload) Abort(ctx context.Context) error {
	response, err := u.call(ctx, http.MethodDelete, u.session, nil, nil)
	if err == nil {
		discard(response)
	} else if refusal := (*object.Refusal)(nil); errors.As(err, &refusal) && refusal.Status == statusCancelled {
		return nil
	}
	return err
}
