package txn

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"lakeward/wal"
)

const (
	idBytesMax = 512
	groupsMax  = 100
	// timeoutMax is far above Kafka's 15 minutes. A job that is down for longer than
	// its time-out loses what it had prepared, and an open transaction blocks no table.
	timeoutMax = 7 * 24 * time.Hour
	// epochMax leaves one epoch for a time-out to fence with.
	epochMax = math.MaxInt16 - 1
)

// The reasons why a call is refused. Returned errors wrap one of them.
var (
	ErrID      = errors.New("the transactional id is not allowed")
	ErrTimeout = errors.New("the transaction time-out is not allowed")
	ErrOwned   = errors.New("it belongs to another principal")
	ErrUnknown = errors.New("the server does not know it with this producer; initialise the producer again")
	ErrFenced  = errors.New("a newer producer has it, or its transaction timed out")
	ErrState   = errors.New("the transaction's state does not allow this")
	// ErrFull is worth a retry.
	ErrFull = errors.New("too many transactions")
)

// Caller is who makes a call.
type Caller struct {
	Name string
	// Admin may use every id.
	Admin bool
	// Stream numbers the caller's stream. Later streams have higher numbers.
	Stream uint64
}

// owns also holds for an id from before the server had authentication.
func (c Caller) owns(s *state) bool { return c.Admin || s.Owner == c.Name || s.Owner == "" }

func (c Caller) mayUse(s *state) error {
	if !c.owns(s) {
		return fmt.Errorf("transactional id %q: %w; choose another id", s.ID, ErrOwned)
	}
	return nil
}

func unknown(id string) error { return fmt.Errorf("transactional id %.600q: %w", id, ErrUnknown) }

func (s *state) fenced() error { return fmt.Errorf("transactional id %q: %w", s.ID, ErrFenced) }

func (s *state) was(p Producer) bool { return s.Previous != nil && *s.Previous == p }

// Init gives an id a new producer, which fences the earlier ones and aborts their
// transaction. A client that wants only a new epoch says which producer it is.
func (t *Table) Init(tx *wal.Tx, now time.Time, c Caller, id string, timeout time.Duration, current *Producer, newID func() int64) (Producer, error) {
	switch {
	case id == "" || len(id) > idBytesMax:
		return Producer{}, fmt.Errorf("%w: it has %d bytes; use 1 to %d", ErrID, len(id), idBytesMax)
	case timeout <= 0 || timeout > timeoutMax:
		return Producer{}, fmt.Errorf("%w: it is %v; set transaction.timeout.ms above 0 and to at most %d", ErrTimeout, timeout, timeoutMax.Milliseconds())
	}
	s := t.byID[id]
	switch {
	case s == nil && len(t.byID) >= t.limit && !t.forgetOldest(tx, now, evictableAfter):
		return Producer{}, fmt.Errorf("%w: the limit is %d ids; reuse them, or wait until some have been idle for %v", ErrFull, t.limit, evictableAfter)
	case s == nil:
		// Flink probes successive ids until one starts at epoch 0.
		s = &state{State: State{ID: id, Producer: Producer{ID: newID()}}}
		t.byID[id], t.byProducer[s.Producer.ID] = s, s
	case !c.owns(s):
		return Producer{}, c.mayUse(s)
	case current != nil && s.was(*current) && s.Producer.Epoch <= epochMax:
		// It missed the answer to this very call, or its transaction timed out.
	case current != nil && *current != s.Producer && !s.was(*current):
		return Producer{}, s.fenced()
	default:
		t.settle(tx, s, false)
		if s.Producer.Epoch < epochMax {
			s.Producer.Epoch++
		} else {
			delete(t.byProducer, s.Producer.ID)
			s.Producer = Producer{ID: newID()}
			t.byProducer[s.Producer.ID] = s
		}
	}
	if s.Owner == "" {
		s.Owner = c.Name
	}
	s.Previous, s.TimeoutMillis = current, timeout.Milliseconds()
	t.setStatus(s, Empty, now)
	s.save(tx)
	return s.Producer, nil
}

// find returns the state of an id whose producer is p.
func (t *Table) find(c Caller, id string, p Producer) (*state, error) {
	switch s := t.byID[id]; {
	case s == nil:
		return nil, unknown(id)
	case !c.owns(s):
		return nil, c.mayUse(s)
	case s.Producer == p && p.Epoch <= epochMax:
		return s, nil
	case s.Producer.ID == p.ID || s.was(p):
		return s, s.fenced()
	}
	return nil, unknown(id)
}

// Add adds partitions, by topic, to an id's transaction, and opens it if need be.
func (t *Table) Add(tx *wal.Tx, now time.Time, c Caller, id string, p Producer, partitions map[string][]int32) error {
	s, err := t.find(c, id, p)
	if err != nil {
		return err
	}
	merged, added := map[string][]int32{}, 0
	for topic, asked := range partitions {
		all := slices.Concat(s.Partitions[topic], asked)
		slices.Sort(all)
		if all = slices.Compact(all); len(all) > len(s.Partitions[topic]) {
			merged[topic], added = slices.Clone(all), added+len(all)-len(s.Partitions[topic])
		}
	}
	if added == 0 {
		return nil
	}
	if err := t.grow(now, c, s, added); err != nil {
		return err
	}
	if s.Partitions == nil {
		s.Partitions = map[string][]int32{}
	}
	for topic, all := range merged {
		s.Partitions[topic] = all
	}
	s.save(tx)
	return nil
}

// AddGroup lets an id's transaction bring offsets for a consumer group, and opens it if need be.
func (t *Table) AddGroup(tx *wal.Tx, now time.Time, c Caller, id string, p Producer, group string) error {
	s, err := t.find(c, id, p)
	if err != nil || slices.Contains(s.Groups, group) {
		return err
	}
	if len(s.Groups) >= groupsMax {
		return fmt.Errorf("transactional id %q: %w: the limit is %d groups in a transaction", id, ErrState, groupsMax)
	}
	if err := t.grow(now, c, s, 1); err != nil {
		return err
	}
	s.Groups = append(slices.Clip(s.Groups), group)
	s.save(tx)
	return nil
}

// CheckGroup says whether a producer may send offsets for a group now.
func (t *Table) CheckGroup(c Caller, id string, p Producer, group string) error {
	s, err := t.find(c, id, p)
	if err == nil && !slices.Contains(s.Groups, group) {
		return fmt.Errorf("transactional id %q: %w: group %.600q is in no open transaction", id, ErrState, group)
	}
	return err
}

// grow counts further partitions or groups of a transaction, and opens it if need be.
func (t *Table) grow(now time.Time, c Caller, s *state, added int) error {
	if t.partitions+added > t.limit {
		return fmt.Errorf("%w: the limit is %d partitions in all that are open; wait until some have ended", ErrFull, t.limit)
	}
	if s.Status != Open {
		// Whoever begins a transaction has learnt its epoch, so the previous one is a zombie's.
		t.begun++
		s.Previous, s.serial, s.begunOn = nil, t.begun, c.Stream
		t.setStatus(s, Open, now)
	}
	t.partitions += added
	return nil
}

// Suspicion names one open transaction.
type Suspicion struct{ serial uint64 }

// Suspect names an id's open transaction if it was begun on a later stream than
// the caller's, whose end may then be a late copy of that of an earlier one.
func (t *Table) Suspect(c Caller, id string) Suspicion {
	if s := t.byID[id]; s != nil && s.Status == Open && c.Stream < s.begunOn {
		return Suspicion{s.serial}
	}
	return Suspicion{}
}

// End commits or aborts an id's transaction, and reports whether it was still open.
// Ending it the same way again succeeds.
func (t *Table) End(tx *wal.Tx, now time.Time, c Caller, id string, p Producer, commit bool) (ended bool, err error) {
	outcome := Aborted
	if commit {
		outcome = Committed
	}
	s, err := t.find(c, id, p)
	switch {
	case errors.Is(err, ErrFenced) && s.was(p) && s.Status == Aborted && !commit:
		return false, nil // It timed out. Agreeing lets the client go on to a new epoch.
	case err != nil:
		return false, err
	case s.Status == outcome:
		return false, nil
	case s.Status != Open:
		return false, fmt.Errorf("transactional id %q: %w: it is %s", id, ErrState, s.Status)
	}
	t.settle(tx, s, commit)
	t.setStatus(s, outcome, now)
	s.save(tx)
	return true, nil
}

// settle releases or drops what a transaction has brought.
func (t *Table) settle(tx *wal.Tx, s *state, commit bool) {
	end := tx.Drop
	if commit {
		end = tx.Release
	}
	for topic, partitions := range s.Partitions {
		end(topic, s.Producer.ID)
		t.partitions -= len(partitions)
	}
	t.partitions -= len(s.Groups)
	s.Partitions, s.Groups = nil, nil
	t.ended(s.Producer.ID, commit)
}

// Holds reports whether a producer's open transaction has any batch yet.
func (t *Table) Holds(tx *wal.Tx, producerID int64) bool {
	if s := t.byProducer[producerID]; s != nil {
		for topic := range s.Partitions {
			if tx.HasHold(topic, producerID) {
				return true
			}
		}
	}
	return false
}

// Check says whether a producer may send a batch to a partition now.
func (t *Table) Check(c Caller, p Producer, transactional bool, topic string, partition int32) error {
	s := t.byProducer[p.ID]
	switch {
	case s == nil && !transactional:
		return nil
	case s == nil:
		return fmt.Errorf("%w: the producer has no transactional id, or it has expired; abort and begin again", ErrState)
	case !c.owns(s):
		return fmt.Errorf("the producer's transactional id: %w; choose another id", ErrOwned)
	case s.Producer != p:
		return s.fenced()
	case !transactional && s.Status != Open:
		return nil
	case !transactional:
		return fmt.Errorf("transactional id %q: %w: the batch is not marked as transactional", s.ID, ErrState)
	}
	if _, added := slices.BinarySearch(s.Partitions[topic], partition); !added {
		return fmt.Errorf("transactional id %q: %w: the partition is in no open transaction", s.ID, ErrState)
	}
	return nil
}

// Expire aborts the transactions that have timed out, and returns their ids. It
// also forgets ids that have long been idle.
func (t *Table) Expire(tx *wal.Tx, now time.Time) (timedOut []string) {
	for n := 0; n < expiriesPerCall && t.forgetOldest(tx, now, idExpiry); {
		n++
	}
	if now.Before(t.earliest) {
		return nil
	}
	t.earliest = now.Add(timeoutMax)
	for s := range t.open {
		if now.Before(s.deadline) || len(timedOut) == expiriesPerCall {
			if s.deadline.Before(t.earliest) {
				t.earliest = s.deadline
			}
			continue
		}
		// A new epoch keeps the client from committing just the rest of its batches.
		t.settle(tx, s, false)
		s.Previous = new(s.Producer)
		s.Producer.Epoch++
		t.setStatus(s, Aborted, now)
		s.save(tx)
		timedOut = append(timedOut, s.ID)
	}
	return timedOut
}
