package parquet

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

func TestFramesDecompress(t *testing.T) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	var c compressor
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, minBytesToCompress - 4, 5000, windowBytes - 4, windowBytes + 300}).Draw(t, "size")
		body := make([]byte, size+rapid.IntRange(0, 8).Draw(t, "more"))
		r, symbols := rand.New(rand.NewPCG(1, 0)), rapid.SampledFrom([]int{1, 2, 16, 64, 256}).Draw(t, "symbols")
		for i := rapid.IntRange(0, len(body)).Draw(t, "leading zeros"); i < len(body); i++ {
			body[i] = byte(r.IntN(symbols))
		}
		frame, err := c.appendFrame(nil, body, rapid.Bool().Draw(t, "bytes"))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, body) {
			t.Fatalf("%d bytes came back as %d: %v", len(body), len(got), err)
		}
	})
}

func TestNoiseIsStoredAsItIs(t *testing.T) {
	noise := make([]byte, 10_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var c compressor
	if frame, err := c.appendFrame(nil, noise, true); err != nil || !bytes.HasSuffix(frame, noise) || c.full != nil {
		t.Errorf("a frame of %d bytes, %v; searched for matches: %v", len(frame), err, c.full != nil)
	}
}
