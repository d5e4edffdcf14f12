// Package tables is the state that a processor keeps for each UserId: the row,
// the version and dedupe rules, the row's codec and its local store.
package tables

import (
	"cmp"
	"hash/fnv"
	"slices"
	"uuid"
)

// How much history a row keeps. The sinks cover for the rest: they have version guards, and can look for copies.
const (
	maxMessages = 4
	maxFormer   = 8
)

// Row is what a processor knows of one user. It holds no personal data. The
// zero Row stands for a user who has not been seen.
type Row struct {
	facts
	// Former are the earlier Routings, newest first. It is shared between copies of the row, and never changed in place.
	Former []uuid.UUID
}

// facts has no pointer, so the collector passes over a cache of them.
type facts struct {
	// Version is the highest that was handed to the sink, written there or not.
	Version int64
	// Offset is the source offset of that snapshot, or of the null value that erased the user.
	Offset  int64
	Deleted bool
	// Messages are digests of the latest MessageIds, newest first, and then zeros. See Doubt for a row that has none.
	Messages [maxMessages]uint64 `json:"-"`
	// Routing is the key under which the sink files the user.
	Routing uuid.UUID
	// Resets counts how often healing has set the row back. The records before offset Floor are those that it overruled.
	Resets, Floor int64 `json:",omitzero"`
}

// Snapshot is what the rules need to know of an event.
type Snapshot struct {
	MessageID uuid.UUID
	Version   int64
	Routing   uuid.UUID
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

// Exists reports whether the row is that of a user who has been seen.
func (r *Row) Exists() bool { return r.Version > 0 || r.Deleted }

// Judge compares a snapshot with the row.
func (r *Row) Judge(s Snapshot) Verdict {
	switch {
	case s.Offset < r.Floor, r.Deleted && (s.Version <= r.Version || s.Offset <= r.Offset):
		return Stale
	case s.Version == r.Version && (s.Offset <= r.Offset || s.Redriven || r.InDoubt()):
		return Reread
	case !s.Redriven && slices.Contains(r.Messages[:], digest(s.MessageID)):
		return Duplicate
	case s.Version < r.Version:
		return Stale
	case s.Version == r.Version:
		return Resent
	}
	return Newer
}

// Corrects reports whether the row has since moved past a refused record of its user. That record's version is 0 if unreadable.
func (r *Row) Corrects(offset, version int64) bool {
	return r.Exists() && r.Offset > offset && (r.Version >= version || r.Deleted)
}

// Advance moves the row on to a snapshot that it judged Newer.
func (r *Row) Advance(s Snapshot) {
	r.Version, r.Offset, r.Deleted = s.Version, s.Offset, false
	copy(r.Messages[1:], r.Messages[:])
	r.Messages[0] = digest(s.MessageID)
	r.MoveTo(s.Routing)
	if s.Redriven {
		r.Doubt() // after a crash the user's next event can come before this one does again
	}
}

// Doubt notes that the row's snapshot may never reach the sink. It forgets the
// MessageIds, so the row of a user who was never seen is in doubt too.
func (r *Row) Doubt() { r.Messages = [maxMessages]uint64{} }

// InDoubt reports whether the sink may hold something else than the row says, even once all its records are committed.
func (r *Row) InDoubt() bool { return r.Messages[0] == 0 }

// Erase marks the user deleted by the null value at offset, and reports false
// if a later snapshot has overtaken it. The row stays, with its Version, so
// that no late snapshot brings the user back.
func (r *Row) Erase(offset int64) bool {
	if offset < max(r.Offset, r.Floor) {
		return false
	}
	r.Offset, r.Deleted = offset, true
	r.MoveTo(uuid.Nil())
	return true
}

// Overrule sets the row to what the source of truth has, in a partition whose next record has that offset.
// Version 0 is a user whom the source lacks. No replay undoes it.
func (r *Row) Overrule(version int64, routing uuid.UUID, next int64) {
	if 0 < version && version <= r.Version || next <= r.Offset {
		r.Resets, r.Floor = r.Resets+1, next
	}
	r.Version, r.Offset, r.Deleted = cmp.Or(version, r.Version), next-1, version == 0
	r.MoveTo(routing)
	r.Doubt()
}

// ForgetOffset makes the row fit for a source topic that starts again.
func (r *Row) ForgetOffset() {
	r.Resets, r.Floor, r.Offset = r.Resets+1, 0, -1
	r.Doubt()
}

// Compare orders two rows of one user by age, older first.
func (r *Row) Compare(other *Row) int {
	return cmp.Or(cmp.Compare(r.Resets, other.Resets), cmp.Compare(r.Version, other.Version), cmp.Compare(r.Offset, other.Offset))
}

// Equal reports whether the rows say the same.
func (r *Row) Equal(other *Row) bool {
	return r.Compare(other) == 0 && r.Deleted == other.Deleted && r.Routing == other.Routing && r.Messages == other.Messages
}

// MoveTo makes the routing the row's, and its present one a former one.
func (r *Row) MoveTo(routing uuid.UUID) {
	if routing == r.Routing {
		return
	}
	former := slices.DeleteFunc(append([]uuid.UUID{r.Routing}, r.Former...), func(id uuid.UUID) bool { return id == routing || id == uuid.Nil() })
	if r.Routing, r.Former = routing, nil; len(former) > 0 {
		r.Former = former[:min(len(former), maxFormer)]
	}
}

func digest(id uuid.UUID) uint64 {
	h := fnv.New64a()
	h.Write(id[:])
	return h.Sum64()
}
