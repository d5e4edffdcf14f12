package sinks

import (
	"slices"
	"strings"
	"time"
	"uuid"

	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
)

// epoch lets an entry keep a reading of the monotonic clock in 8 bytes.
var epoch = time.Now()

// textSeparator occurs in no clean text.
const textSeparator = "\x00"

// entry is a Change while it waits, in 256 bytes with no pointer. The more users
// a queue holds, the more snapshots it can drop, and the garbage collector walks none of them.
type entry struct {
	user, message, company        uuid.UUID
	version, sourceOffset, offset int64
	createdAt, updatedAt          int64 // Unix milliseconds
	received                      time.Duration
	// holds are the first offsets, plus one, that wait for this entry in each stream.
	holds [streams]int64
	// since is when the first of the records that it stands for was received.
	since time.Duration

	omitted               events.Omissions
	stream                Stream
	reread, erase, unsure bool
	superseding           bool
	hasExtras             bool
	textSize              uint8
	text                  [125]byte
}

// extras are what few changes have.
type extras struct {
	vacated []uuid.UUID
	span    trace.Span
	// text is set where it does not fit the entry.
	text string
}

// packed is the whole of a waiting change.
type packed struct {
	entry
	extras extras
}

func (p *packed) pack(c *Change) {
	u := &c.User
	*p = packed{entry{
		user: u.ID, message: c.MessageID, company: u.CompanyID, version: u.Version, sourceOffset: c.SourceOffset, offset: c.Position.Offset,
		createdAt: c.CreatedAt.UnixMilli(), updatedAt: u.UpdatedAt.UnixMilli(), received: c.Received.Sub(epoch),
		omitted: c.Omitted, stream: c.Position.Stream, reread: c.Reread, erase: c.Erase, unsure: c.Unsure, superseding: c.Superseding,
	}, extras{vacated: c.Vacated, span: c.Span}}
	p.since, p.holds[p.stream] = p.received, p.offset+1

	text := p.text[:0]
	for _, part := range u.Texts() {
		text = append(append(text, *part...), textSeparator...)
	}
	if len(text) <= len(p.text) {
		p.textSize = uint8(len(text))
	} else {
		p.extras.text = string(text)
	}
}

// unpack leaves out the text unless it is wanted, since that takes an allocation.
func (p *packed) unpack(c *Change, withText bool) {
	*c = Change{
		User:      events.User{ID: p.user, Version: p.version, CompanyID: p.company, UpdatedAt: time.UnixMilli(p.updatedAt).UTC()},
		MessageID: p.message, Omitted: p.omitted, SourceOffset: p.sourceOffset, Position: Position{p.stream, p.offset},
		Reread: p.reread, Erase: p.erase, Unsure: p.unsure, Vacated: p.extras.vacated, Superseding: p.superseding,
		CreatedAt: time.UnixMilli(p.createdAt).UTC(), Received: epoch.Add(p.received), Span: p.extras.span,
	}
	if !withText {
		return
	}
	rest := string(p.text[:p.textSize]) + p.extras.text
	for _, text := range c.User.Texts() {
		*text, rest, _ = strings.Cut(rest, textSeparator)
	}
}

// absorb makes p stand for itself and for a later change of the same user, and
// leaves in later the snapshot that is dropped.
func (p *packed) absorb(later *packed) {
	holds, since := p.holds, p.since
	if holds[later.stream] == 0 {
		holds[later.stream] = later.holds[later.stream]
	}
	// Of two snapshots with one Version the first wins, as it would in the sink.
	if later.erase || p.erase || later.version > p.version {
		*p, *later = *later, *p
	}
	p.holds, p.since, p.superseding, p.unsure = holds, since, true, p.unsure || later.unsure
	for _, company := range later.extras.vacated {
		if !slices.Contains(p.extras.vacated, company) {
			p.extras.vacated = append(slices.Clip(p.extras.vacated), company)
		}
	}
}
