package remote

import (
	"context"
	"fmt"
	"log/slog"

	"lakeward/internal/definitions"
	"lakeward/wal"
)

const originKey = "d/registry"

// Claim records whose ids the WAL's records use from now on; the built-in
// registry's origin is empty. It refuses a change while records are pending that
// may name schemas of the earlier registry, as one id can mean two things.
func Claim(ctx context.Context, log *wal.Log, origin string, logger *slog.Logger) error {
	var earlier string
	err := log.State([]byte(originKey), func(_, value []byte) error {
		earlier = string(value)
		return nil
	})
	if err != nil || earlier == origin {
		return err
	}
	// A registry that never gave a schema, like one with a mistyped URL, has no claim.
	used := false
	if earlier == "" {
		used, err = definitions.HoldsLedger(log)
	} else {
		err = log.State([]byte(keptPrefix(earlier)+"name/"), func(_, _ []byte) error {
			used = true
			return nil
		})
	}
	if err != nil {
		return err
	}
	if _, pendingBytes := log.Backlog(""); used && pendingBytes > 0 {
		wayOut := "start as before, and stop once 'lakeward tables' shows nothing pending"
		if earlier != "" && origin != "" {
			wayOut += fmt.Sprintf(", or give --registry-name %q if it is the same registry at a new address", earlier)
		}
		return fmt.Errorf("the data directory holds records that were sent for %s, and their schema ids may mean something else in %s; %s", describe(earlier), describe(origin), wayOut)
	}
	if used {
		logger.Warn("the schema registry has changed; restart producers that have cached ids, and do not repair older rejected records, unless the ids were copied", "from", describe(earlier), "to", describe(origin))
	}
	return log.Append(func(tx *wal.Tx) { tx.Set([]byte(originKey), []byte(origin)) }).Wait(ctx)
}

func describe(origin string) string {
	if origin == "" {
		return "the built-in registry"
	}
	return "registry " + origin
}
