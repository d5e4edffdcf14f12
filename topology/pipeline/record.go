package pipeline

import (
	"context"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Input is one of the two topics that a group reads.
type Input uint8

// The inputs.
const (
	Source  Input = iota // the user events, which the groups share
	Redrive              // the group's own topic of redriven dead letters
	inputs
)

// Record is a Kafka record with its place.
type Record struct {
	events.Record
	Input     Input
	Partition int32
	Offset    int64
}

// decoded is a record on its way into the queue. Its text points into the record.
type decoded struct {
	// Record is the producer's own, also where it has come inside a letter; origin is its place in the source topic.
	Record
	origin sinks.Origin
	// control is RequestCode or ClosedCode for a record that is no event, and of which nothing more is decoded.
	control  string
	event    events.Event
	screened sinks.Result
	change   sinks.Change
	row      tables.Row
}

func (p *Pipeline) decode(record Record, d *decoded) {
	d.Record, d.origin = record, sinks.Origin{Topic: p.Topics[record.Input], Partition: p.Partition, Offset: record.Offset}
	var intent sinks.Intent
	if d.control = ""; record.Input == Redrive {
		letter, ok := sinks.DecodeLetter(record.Record)
		if ok && (letter.Code == RequestCode || letter.Code == ClosedCode) {
			d.control = letter.Code
			return
		}
		if intent = sinks.Redriven; ok {
			d.Record.Record, d.origin = letter.Record, letter.Origin
		} else {
			// Not from `dlq redrive`, so without a place to be judged by: unreadable.
			d.Value, d.Headers = []byte{}, nil
		}
	}
	d.event = p.Decoder.Decode(d.Record.Record)
	d.screened = p.Rules.Screen(&d.event)
	d.change = sinks.Change{
		User: d.event.User, MessageID: d.event.MessageID, Partition: p.Partition, SourceOffset: d.origin.Offset,
		Omitted: d.event.Omitted, Intent: intent, CreatedAt: d.event.CreatedAt, Received: time.Now(),
	}
	p.Recorder.StartSpans(&d.change, d.origin, d.Headers)
}

// users yields the event's user, and then the other one whom the binary key of a null value can name.
func (d *decoded) users(yield func(uuid.UUID) bool) {
	if yield(d.event.User.ID) && d.event.OrUser != uuid.Nil() {
		yield(d.event.OrUser)
	}
}

// detach returns the change with no pointer into the record.
func (d *decoded) detach() *sinks.Change {
	c := new(d.change)
	c.User.Detach()
	return c
}

// reread calls each with the record at each of the first needed keys, which are in order, or with
// nil if the log no longer has it. It goes on with the other keys as far as the last fetch reaches.
func (p *Pipeline) reread(ctx context.Context, input Input, keys []key, needed int, each func(key, *decoded) error) error {
	var (
		d       *decoded
		records []Record
		next    int64
		err     error
	)
	for i, at := range keys {
		if at.offset >= next {
			if i >= needed {
				break
			}
			// A fetch is worth its bytes only as far as the keys lie close together.
			const near = 1000
			last := at.offset
			for _, later := range keys[i:min(i+near, len(keys))] {
				if later.offset < at.offset+near {
					last = later.offset
				}
			}
			if records, next, err = p.Log.Fetch(ctx, input, at.offset, last); err != nil {
				return err
			}
		}
		for len(records) > 0 && records[0].Offset < at.offset {
			records = records[1:]
		}
		if len(records) == 0 || records[0].Offset != at.offset {
			err = each(at, nil)
		} else {
			if d == nil {
				d = new(decoded)
			}
			p.decode(records[0], d)
			err = each(at, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) letter(d *decoded, fault *events.Fault) sinks.Letter {
	letter := sinks.Letter{Record: d.Record.Record, Origin: d.origin, Code: p.Rules.Code(fault.Cause), Message: fault.Reason}
	letter.Detach()
	return letter
}

// addLetter reads a change's record again, since few are needed. Where retention or
// compaction has taken it, the letter is empty. It posts the letters once they are many.
func (p *Pipeline) addLetter(ctx context.Context, to *letters, c *sinks.Change, at place, fault *events.Fault) error {
	err := p.reread(ctx, at.input, []key{at.key}, 1, func(_ key, d *decoded) error {
		if d != nil {
			to.add(p.letter(d, fault))
			return nil
		}
		to.add(sinks.Letter{
			Record: events.Record{Key: []byte(c.User.ID.String()), Value: []byte{}}, Cut: true,
			Origin: p.originOf(c), Code: p.Rules.Code(fault.Cause), Message: fault.Reason,
		})
		return nil
	})
	if err != nil || !to.full() {
		return err
	}
	return p.post(ctx, to.take())
}

func (p *Pipeline) post(ctx context.Context, letters []sinks.Letter) error {
	if len(letters) == 0 {
		return nil
	}
	if err := p.Log.AppendLetters(ctx, letters); err != nil {
		return err
	}
	p.Recorder.Posted(letters)
	return nil
}

func (p *Pipeline) originOf(c *sinks.Change) sinks.Origin {
	return sinks.Origin{Topic: p.Topics[Source], Partition: p.Partition, Offset: c.SourceOffset}
}

// letters are the dead letters that wait for the next flush.
type letters struct {
	waiting []sinks.Letter
	bytes   int
}

func (l *letters) add(letter sinks.Letter) {
	l.waiting, l.bytes = append(l.waiting, letter), l.bytes+len(letter.Record.Value)
}

func (l *letters) full() bool { return len(l.waiting) >= 1000 || l.bytes >= 1<<20 }

func (l *letters) take() (taken []sinks.Letter) {
	taken, *l = l.waiting, letters{}
	return taken
}
