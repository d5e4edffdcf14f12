// Package preview puts records through the processors' own rules, and counts what a run would do with them. It writes nothing.
package preview

import (
	"context"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

const chunkSize = 5000

// Preview holds the newest snapshot of each user that it has met since the last Flush.
type Preview struct {
	rules *events.Rules
	watch *events.Watch
	lanes []*lane

	report          Report
	snapshots       int
	absentEverytime events.Fields
	forecast        *crm.Forecast
}

// lane is one processor's share.
type lane struct {
	rules *pipeline.Rules
	// settle is what the sink would do with the users' newest changes.
	settle func(context.Context, []*pending) error
	users  map[uuid.UUID]*pending
	*Outcomes
}

type pending struct {
	row     tables.Row
	user    events.User
	omitted events.Omissions
	erase   bool
	at      Position
	time    time.Time
}

// New returns a preview with no processor.
func New(rules *events.Rules) *Preview {
	return &Preview{rules: rules, watch: rules.NewWatch(), absentEverytime: events.Content}
}

// With adds a processor whose events alone are counted.
func (p *Preview) With(rules *pipeline.Rules) { p.addLane(rules) }

func (p *Preview) addLane(rules *pipeline.Rules) *lane {
	l := &lane{
		rules: rules, settle: func(context.Context, []*pending) error { return nil },
		users: map[uuid.UUID]*pending{}, Outcomes: newOutcomes(rules.Name),
	}
	p.lanes, p.report.Processors = append(p.lanes, l), append(p.report.Processors, l.Outcomes)
	return l
}

// WithCards adds the CRM processor.
func (p *Preview) WithCards(rules *pipeline.Rules, forecast *crm.Forecast) {
	l := p.addLane(rules)
	p.forecast = forecast
	l.settle = func(ctx context.Context, chunk []*pending) error {
		users := make([]events.User, len(chunk))
		for i, c := range chunk {
			users[i] = c.user
		}
		return forecast.Add(ctx, users)
	}
}

// WithIndex adds the search processor, which asks the source about the fields that events leave out.
func (p *Preview) WithIndex(rules *pipeline.Rules, source elastic.Source) {
	l := p.addLane(rules)
	p.report.Documents = new(Documents)
	l.settle = func(ctx context.Context, chunk []*pending) (err error) {
		var (
			ids   []uuid.UUID
			users map[uuid.UUID]events.User
		)
		for _, c := range chunk {
			if !c.user.DependsOn(c.omitted) {
				c.omitted = events.Omissions{}
			} else {
				ids = append(ids, c.user.ID)
			}
		}
		if ids != nil {
			if users, err = source.ByID(ctx, ids); err != nil {
				return err
			}
		}
		for _, c := range chunk {
			p.settleDocument(l, c, users[c.user.ID])
		}
		return nil
	}
}

func (p *Preview) settleDocument(l *lane, c *pending, source events.User) {
	completion := c.user.Complete(c.omitted, &source)
	p.watch.Lost(completion.Lost, c.time)
	switch documents := p.report.Documents; {
	case completion.Unknown != 0:
		l.Applied--
		l.refuse(events.MissingField(completion.Unknown), c.at)
	case completion.Overtaken:
		l.Applied, l.Skipped = l.Applied-1, l.Skipped+1
	case c.erase || !c.user.InCompany():
		documents.None++
	case c.user.IsActive():
		documents.Active++
	default:
		documents.Inactive++
	}
}

// Add takes the next record. A user's records must come in their order, with no Flush between them.
func (p *Preview) Add(record topology.SourceRecord) {
	p.report.Records++
	decoded := p.rules.Decode(record.Record)
	p.watch.See(&decoded, record.Time)
	if decoded.Kind == events.Upsert && decoded.Fault == nil {
		p.snapshots, p.absentEverytime = p.snapshots+1, p.absentEverytime&decoded.Omitted.Absent
		decoded.User.Detach()
	}
	at := Position{record.Partition, record.Offset}
	for _, l := range p.lanes {
		event := decoded
		result := l.rules.Screen(&event)
		switch result.Outcome {
		case sinks.Failed:
			p.watch.Lost(result.Fault.Lost, record.Time)
			l.refuse(result.Fault, at)
		case sinks.Ignored:
			l.ignore(&event)
		default:
			l.decide(&event, at, record.Time)
		}
	}
}

func (l *lane) decide(event *events.Event, at Position, sent time.Time) {
	id := event.User.ID
	if l.users[event.OrUser] != nil {
		id = event.OrUser
	}
	if l.users[id] == nil {
		l.users[id] = new(pending)
	}
	c := l.users[id]
	decision := l.rules.Decide(event, pipeline.Place{Offset: at.Offset}, &c.row)
	if decision.Skipped != sinks.Pending || !decision.SaveRow {
		l.Skipped++
		return
	}
	l.Applied++
	l.note(event.Notes)
	change := sinks.Change{User: event.User, Omitted: event.Omitted, Intent: decision.Intent}
	if change.Intent.Has(sinks.Moved) {
		l.rules.Locate(&change, &c.row)
	}
	c.user, c.omitted, c.erase, c.at, c.time = change.User, change.Omitted, change.Intent.Has(sinks.Erase), at, sent
}

// Flush settles the users met so far, and forgets them.
func (p *Preview) Flush(ctx context.Context) error {
	for _, l := range p.lanes {
		l.Users += len(l.users)
		for chunk := range slices.Chunk(slices.Collect(maps.Values(l.users)), chunkSize) {
			if err := l.settle(ctx, chunk); err != nil {
				return err
			}
		}
		clear(l.users)
	}
	return nil
}

// Finish flushes, and returns the counts and what is wrong with the events as a whole.
func (p *Preview) Finish(ctx context.Context) (_ *Report, problems []error, err error) {
	if err := p.Flush(ctx); err != nil {
		return nil, nil, err
	}
	if p.forecast != nil {
		loose, err := p.forecast.LoosePhones(ctx)
		if err != nil {
			return nil, nil, err
		}
		p.report.Cards, p.report.LoosePhones = new(p.forecast.Cards()), &loose
	}
	p.report.NeverSent = []string{}
	if p.snapshots > 0 {
		for f := range p.absentEverytime.All() {
			p.report.NeverSent = append(p.report.NeverSent, f.String())
		}
	}
	problems = p.watch.Alarms(time.Now())
	for _, l := range p.lanes {
		if err := l.mostlyRefused(); err != nil {
			problems = append(problems, err)
		}
	}
	return &p.report, problems, nil
}
