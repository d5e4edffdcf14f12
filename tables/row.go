// Package tables is the state that a processor keeps for each UserId: the row,
// the version and dedupe rules, the row's codec and its local store.
package tables

import (
	"cmp"
	"hash/fnv"
	"slices"
	"uuid"
)

// How much history a row keeps. The CRM inbox knows older messages, and an
// index lookup finds older copies.
const (
	maxMessages = 4
	maxFormer   = 8
)

// Row is what a processor knows of one user. It holds no personal data. The
// zero Row stands for a user who has not been seen.
type Row struct {
	// Version is the highest that was handed to the sink, written there or not.
	Version int64
	// Offset is the source offset of that snapshot, or of the null value that erased the user.
	Offset  int64
	Deleted bool
	// Messages are digests of the latest MessageIds, newest first.
	Messages []uint64 `json:"-"`
	// Company and Former, newest first, say where the index may hold copies.
	Company uuid.UUID
	Former  []uuid.UUID
}

// Snapshot is what the rules need to know of an event.
type Snapshot struct {
	MessageID uuid.UUID
	Version   int64
	Company   uuid.UUID
	// Offset is the offset in the source topic, for a redriven record too.
	Offset   int64
	Redriven bool
}

// Verdict is a row's judgement of a record.
type Verdict uint8

// The verdicts.
const (
	// Newer records go to the sink.
	Newer Verdict = iota
	// Reread is the row's own record again, after a crash, a replay or a
	// redrive. The row runs ahead of the sink, so this goes to the sink too.
	Reread
	// Resent is the row's Version in a later message of its own.
	Resent
	// Duplicate is a known MessageId at another offset.
	Duplicate
	// Stale records have been overtaken.
	Stale
)

// Judge compares a snapshot with the row.
func (r *Row) Judge(s Snapshot) Verdict {
	switch {
	case r.Deleted && (s.Version <= r.Version || s.Offset <= r.Offset):
		return Stale
	case s.Version == r.Version && (s.Offset <= r.Offset || s.Redriven):
		return Reread
	case !s.Redriven && slices.Contains(r.Messages, digest(s.MessageID)):
		return Duplicate
	case s.Version < r.Version:
		return Stale
	case s.Version == r.Version:
		return Resent
	}
	return Newer
}

// Advance moves the row on to a snapshot that it judged Newer.
func (r *Row) Advance(s Snapshot) {
	r.Version, r.Offset, r.Deleted = s.Version, s.Offset, false
	r.Messages = prepend(r.Messages, digest(s.MessageID), maxMessages)
	r.MoveTo(s.Company)
}

// Erase marks the user deleted by the null value at offset, and reports false
// if a later snapshot has overtaken it. The row stays, with its Version, so
// that no late snapshot brings the user back.
func (r *Row) Erase(offset int64) bool {
	if offset < r.Offset {
		return false
	}
	r.Offset, r.Deleted = offset, true
	r.MoveTo(uuid.Nil())
	return true
}

// Compare orders two rows of one user by age, older first.
func (r *Row) Compare(other *Row) int {
	return cmp.Or(cmp.Compare(r.Version, other.Version), cmp.Compare(r.Offset, other.Offset))
}

// MoveTo makes the company the row's, and its present one a former one.
func (r *Row) MoveTo(company uuid.UUID) {
	if company == r.Company {
		return
	}
	r.Former = slices.DeleteFunc(slices.Clone(r.Former), func(id uuid.UUID) bool { return id == company })
	if r.Company != uuid.Nil() {
		r.Former = prepend(r.Former, r.Company, maxFormer)
	}
	r.Company = company
}

// prepend returns a new list of at most limit items.
func prepend[T comparable](list []T, item T, limit int) []T {
	list = list[:min(len(list), limit-1)]
	return append(append(make([]T, 0, len(list)+1), item), list...)
}

func digest(id uuid.UUID) uint64 {
	h := fnv.New64a()
	h.Write(id[:])
	return h.Sum64()
}
