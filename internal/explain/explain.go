// Package explain follows one user from the source, through the topic and the tables, to the
// cards and the index, and gives a verdict. The command and the page both show it.
package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology"
)

// ErrNotUserID does not quote what was typed, which may be a name or a phone.
var ErrNotUserID = errors.New("that is not a UserId: give one such as 5b1f0c9e-2d44-4c7a-8e21-9f6a7b3c4d50")

// ParseUser reads an id as it is pasted, with any spaces, quotes and invisible characters.
func ParseUser(text string) (uuid.UUID, error) {
	user, err := uuid.Parse(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Pi, unicode.Pf) || strings.ContainsRune(`"',;`, r) {
			return -1
		}
		return r
	}, text))
	if err != nil || user == uuid.Nil() {
		return user, ErrNotUserID
	}
	return user, nil
}

// Subject is a projection that can be asked about.
type Subject struct {
	processors.Projection
	Cluster func() (*topology.Cluster, error)
	// Runner is nil outside a replica. It has rows at hand, and knows why its own partitions wait.
	Runner *topology.Runner
}

// Explainer has what the projections share.
type Explainer struct {
	// Source is nil with no route to the users table.
	Source   *identity.Users
	Decoder  *events.Rules
	Subjects []Subject
}

// Report is the verdict on one projection, with its evidence. Only Masked holds anything personal.
type Report struct {
	Processor string  `json:"processor"`
	Verdict   Verdict `json:"verdict"`
	Cause     string  `json:"cause"`
	// Next is what to do, or empty for nothing.
	Next string `json:"next,omitempty"`
	// Errors are what could not be checked, and why.
	Errors []string `json:"errors"`

	// Source is the user in the users table, with Version 0 if it has no such user.
	Source    *Snapshot                `json:"source,omitempty"`
	Table     string                   `json:"table"`
	Row       *topology.UserRow        `json:"row,omitempty"`
	Partition *topology.PartitionState `json:"partition,omitempty"`
	// Unread is the user's newest event that the group has not committed.
	Unread  *Unread             `json:"unread,omitempty"`
	Letter  *Letter             `json:"deadLetter,omitempty"`
	Targets []processors.Target `json:"targets,omitzero"`

	// truth is what the sink was compared with, or nil.
	truth    *events.User
	findings []heal.Finding
	// delay is why the partition or the user waits, where that is known here.
	delay string
}

// Snapshot is a user at one version.
type Snapshot struct {
	Version int64     `json:"version"`
	Company uuid.UUID `json:"companyId,omitzero"`
	Status  string    `json:"status,omitempty"`
	Masked  string    `json:"masked,omitempty"`
}

// Unread is a record that waits in the topic. An erasure has no Version.
type Unread struct {
	sinks.Origin
	Version int64 `json:"version"`
	Erasure bool  `json:"erasure,omitzero"`
}

// Letter is the user's newest open dead letter.
type Letter struct {
	Code    string       `json:"code"`
	Reason  string       `json:"reason"`
	Source  sinks.Origin `json:"source"`
	Version int64        `json:"version"`
}

// HideMasked takes out even the masked names and phones.
func (r *Report) HideMasked() {
	if r.Source != nil {
		r.Source.Masked = ""
	}
	for i := range r.Targets {
		r.Targets[i].Masked = ""
	}
}

const (
	askTimeout  = 5 * time.Second
	scanTimeout = 30 * time.Second
	// mostUnread bounds the search for a user's events in a backlog.
	mostUnread = 500_000
)

// Explain returns a report for each subject. A service that fails makes the verdict less sure, and is no error.
func (e Explainer) Explain(ctx context.Context, user uuid.UUID) []Report {
	reports := make([]Report, len(e.Subjects))
	var asking sync.WaitGroup
	for i, subject := range e.Subjects {
		asking.Go(func() {
			r := &reports[i]
			*r = Report{Processor: subject.Rules.Name, Table: subject.Group.Table(), Errors: []string{}}
			// The commit is read before the sink, so that a write which lands between the two cannot look lost.
			streamed := e.readStream(ctx, subject, user, r)
			e.readSink(ctx, subject, user, streamed, r)
			r.judge(user)
		})
	}
	asking.Wait()
	return reports
}

// try reports whether a question was answered.
func (r *Report) try(ctx context.Context, what string, limit time.Duration, ask func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := ask(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %v", limit)
	}
	if err != nil {
		r.Errors = append(r.Errors, what+": "+err.Error())
	}
	return err == nil
}

// readStream returns the row's own snapshot, if that must stand in for the source.
func (e Explainer) readStream(ctx context.Context, s Subject, user uuid.UUID, r *Report) (streamed *events.User) {
	var (
		cluster *topology.Cluster
		state   topology.GroupState
	)
	if !r.try(ctx, "Kafka", askTimeout, func(ctx context.Context) (err error) {
		if cluster, err = s.Cluster(); err == nil {
			state, err = cluster.GroupState(ctx, s.Group)
		}
		return err
	}) {
		return nil
	}
	r.try(ctx, "the table", scanTimeout, func(ctx context.Context) (err error) {
		if s.Runner != nil {
			r.Row, err = s.Runner.Row(ctx, user)
		} else {
			r.Row, err = cluster.Row(ctx, s.Group, user)
		}
		return err
	})
	r.try(ctx, "unread events", scanTimeout, func(ctx context.Context) error { return e.findUnread(ctx, cluster, s, state, user, r) })
	r.try(ctx, "dead letters", scanTimeout, func(ctx context.Context) error {
		letters, err := cluster.DeadLettersOf(ctx, s.Group, e.Decoder, user)
		if err != nil {
			return err
		}
		return letters.Each(ctx, e.Decoder, func(l topology.DeadLetter) error {
			if r.Letter == nil || l.Source.Offset >= r.Letter.Source.Offset {
				r.Letter = &Letter{l.Code, l.Message, l.Source, l.Version}
			}
			return nil
		})
	})
	for i, p := range state.Partitions {
		if r.Unread != nil && p.Partition == r.Unread.Partition || r.Unread == nil && r.Row != nil && p.Partition == r.Row.Partition {
			r.Partition = &state.Partitions[i]
		}
	}
	if s.Runner != nil && r.Partition != nil {
		r.delay = delayOf(s.Runner.Status(), r.Partition.Partition, user)
	}
	if e.Source == nil && r.Row != nil && r.Partition != nil && r.Row.Offset >= r.Partition.Start && r.Row.Offset < r.Partition.End {
		r.try(ctx, "the row's event", askTimeout, func(ctx context.Context) error {
			return cluster.ReadKey(ctx, s.Group.Source, r.Row.Partition, r.Row.Offset, r.Row.Offset+1, user, func(record topology.SourceRecord) {
				if event := e.Decoder.Decode(record.Record); event.User.Version == r.Row.Version {
					streamed = &event.User
				}
			})
		})
	}
	return streamed
}

func (e Explainer) findUnread(ctx context.Context, cluster *topology.Cluster, s Subject, state topology.GroupState, user uuid.UUID, r *Report) error {
	partitions := state.Partitions
	if r.Row != nil && state.Lag > mostUnread {
		partitions = slices.DeleteFunc(slices.Clone(partitions), func(p topology.PartitionState) bool { return p.Partition != r.Row.Partition })
	}
	var skipped int64
	for _, p := range partitions {
		from := max(p.Position(), p.End-mostUnread/int64(len(partitions)))
		skipped += from - p.Position()
		err := cluster.ReadKey(ctx, s.Group.Source, p.Partition, from, p.End, user, func(record topology.SourceRecord) {
			event := e.Decoder.Decode(record.Record)
			if s.Rules.Screen(&event).Outcome != sinks.Ignored && (r.Unread == nil || event.Kind == events.Tombstone || event.User.Version >= r.Unread.Version) {
				r.Unread = &Unread{sinks.Origin{Topic: s.Group.Source, Partition: p.Partition, Offset: record.Offset}, event.User.Version, event.Kind == events.Tombstone}
			}
		})
		if err != nil {
			return err
		}
	}
	if skipped > 0 && r.Unread == nil {
		return fmt.Errorf("the oldest %d of the backlog were not searched", skipped)
	}
	return nil
}

func delayOf(status topology.Status, partition int32, user uuid.UUID) string {
	for _, w := range status.Waiters {
		if w.User == user {
			return w.Reason
		}
	}
	for _, p := range status.Partitions {
		if p.Partition == partition && p.Paused != nil {
			return p.Paused.Cause
		}
	}
	return ""
}

// readSink reads the source after the sink, so that the sink cannot seem ahead of it.
func (e Explainer) readSink(ctx context.Context, s Subject, user uuid.UUID, streamed *events.User, r *Report) {
	var compare func(*events.User) []heal.Finding
	r.try(ctx, "the sink", askTimeout, func(ctx context.Context) (err error) {
		if compare, err = heal.Compare(ctx, s.Comparison, user, e.Source); err == nil {
			r.Targets, err = s.Targets(ctx, user)
		}
		return err
	})
	if r.truth = streamed; e.Source != nil {
		r.try(ctx, "the users table", askTimeout, func(ctx context.Context) error {
			found, err := e.Source.ByID(ctx, []uuid.UUID{user})
			if u := found[user]; err == nil {
				r.Source = &Snapshot{u.Version, u.CompanyID, events.KnownStatus(u.Status), processors.Mask(u.FirstName, u.LastName, u.Phone)}
				u.ID, r.truth = user, &u
			}
			return err
		})
	}
	if compare != nil && r.truth != nil {
		r.findings = compare(r.truth)
	}
}
