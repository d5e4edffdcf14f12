package sinks

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
)

// epoch lets an entry keep a reading of the monotonic clock in 8 bytes.
var epoch = time.Now()

// textSeparator occurs in no clean text.
const textSeparator = "\x00"

// entry is a Change while it waits, in half the memory and with none shared
// with its record. The more users a queue holds, the more snapshots it can drop.
type entry struct {
	user, message, company        uuid.UUID
	version, sourceOffset, offset int64
	createdAt, updatedAt          int64 // Unix milliseconds
	received                      time.Duration
	text                          string
	stream                        Stream
	reread, erase, unsure         bool
	superseding                   bool
	extras                        *extras

	// holds are the first offsets, plus one, that wait for this entry in each stream.
	holds [streams]int64
	// since is when the first of the records that it stands for was received.
	since time.Duration
}

// extras are what few changes have.
type extras struct {
	vacated []uuid.UUID
	span    trace.Span
}

func textsOf(u *events.User) [7]*string {
	return [...]*string{&u.FirstName, &u.MiddleName, &u.LastName, &u.Phone, &u.Email, &u.Type, &u.Status}
}

func pack(c *Change) entry {
	u := &c.User
	var texts [7]string
	for i, text := range textsOf(u) {
		texts[i] = *text
	}
	e := entry{
		user: u.ID, message: c.MessageID, company: u.CompanyID, version: u.Version, sourceOffset: c.SourceOffset, offset: c.Position.Offset,
		createdAt: c.CreatedAt.UnixMilli(), updatedAt: u.UpdatedAt.UnixMilli(), received: c.Received.Sub(epoch),
		text: strings.Join(texts[:], textSeparator), stream: c.Position.Stream,
		reread: c.Reread, erase: c.Erase, unsure: c.Unsure, superseding: c.Superseding,
	}
	e.since, e.holds[e.stream] = e.received, e.offset+1
	if c.Vacated != nil || c.Span != nil {
		e.extras = &extras{c.Vacated, c.Span}
	}
	return e
}

func (e *entry) unpack(c *Change) {
	*c = Change{
		User:      events.User{ID: e.user, Version: e.version, CompanyID: e.company, UpdatedAt: time.UnixMilli(e.updatedAt).UTC()},
		MessageID: e.message, SourceOffset: e.sourceOffset, Position: Position{e.stream, e.offset},
		Intent: Intent{Reread: e.reread, Erase: e.erase, Unsure: e.unsure}, Superseding: e.superseding,
		CreatedAt: time.UnixMilli(e.createdAt).UTC(), Received: epoch.Add(e.received),
	}
	rest := e.text
	for _, text := range textsOf(&c.User) {
		*text, rest, _ = strings.Cut(rest, textSeparator)
	}
	if e.extras != nil {
		c.Vacated, c.Span = e.extras.vacated, e.extras.span
	}
}

// absorb makes e stand for itself and for a later entry of the same user, and
// leaves in later the snapshot that is dropped.
func (e *entry) absorb(later *entry) {
	holds, since := e.holds, e.since
	if holds[later.stream] == 0 {
		holds[later.stream] = later.holds[later.stream]
	}
	// Of two snapshots with one Version the first wins, as it would in the sink.
	if later.erase || e.erase || later.version > e.version {
		*e, *later = *later, *e
	}
	e.holds, e.since, e.superseding, e.unsure = holds, since, true, e.unsure || later.unsure
	if later.extras == nil {
		return
	}
	for _, company := range later.extras.vacated {
		if e.extras == nil {
			e.extras = new(extras)
		}
		if !slices.Contains(e.extras.vacated, company) {
			e.extras.vacated = append(slices.Clip(e.extras.vacated), company)
		}
	}
}
