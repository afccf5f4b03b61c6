package wal

import "context"

// StateAfter is State for keys that do not change after the given append. It waits
// only for that one, and may show what later ones have done to other keys.
func (l *Log) StateAfter(ctx context.Context, after Receipt, prefix []byte, visit func(key, value []byte) error) error {
	if err := after.Wait(ctx); err != nil {
		return err
	}
	if err := l.enter(); err != nil {
		return err
	}
	defer l.users.Done()
	return l.scan(append([]byte{statePrefix}, prefix...), nil, visit)
}
