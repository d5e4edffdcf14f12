package oracle

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// snapshot is an event's payload, in the one spelling that the load uses.
type snapshot struct {
	UserID       string
	Version      int64
	Name         struct{ FirstName, MiddleName, LastName string }
	PhoneNumber  string
	Type, Status json.RawMessage
	CompanyID    string
	UpdatedAt    time.Time
}

type place struct {
	partition int32
	offset    int64
}

// reading is a source record as the contract reads it.
type reading struct {
	*kgo.Record
	// snapshot is nil if neither processor may apply one.
	snapshot *snapshot
	// The causes are why each processor must refuse the record, or empty.
	crmCause, searchCause string
}

// user is what the projections should say of one person.
type user struct {
	// card and document are the newest snapshots that are valid for each, or nil.
	card, document *snapshot
	erased         bool
	phones         map[string]bool
	history        []*reading
}

// Truth is what follows from the source topic.
type Truth struct {
	records map[place]*reading
	users   map[string]*user
	// fromSource is set for what follows from identity.users instead. That has no past, so it says
	// nothing of dead letters, of versions that went down, or of the cards of users who are gone or unwritable.
	fromSource bool
}

// ReadTruth reads the whole source topic.
func (s Site) ReadTruth(ctx context.Context) (*Truth, error) {
	records, err := s.readTopic(ctx, s.Topic)
	return derive(records), err
}

// derive needs each partition's records in order.
func derive(records []*kgo.Record) *Truth {
	t := &Truth{records: map[place]*reading{}, users: map[string]*user{}}
	for _, record := range records {
		r := read(record)
		t.records[place{r.Partition, r.Offset}] = r
		if r.snapshot == nil && r.Value != nil {
			continue
		}
		u := t.users[string(r.Key)]
		if u == nil {
			u = &user{phones: map[string]bool{}}
			t.users[string(r.Key)] = u
		}
		u.apply(r)
	}
	return t
}

func (u *user) apply(r *reading) {
	u.history = append(u.history, r)
	s := r.snapshot
	if s == nil {
		u.erased = true
		return
	}
	if r.crmCause == "" {
		u.phones[s.PhoneNumber] = true
		if u.card == nil || s.Version > u.card.Version {
			u.card = s
		}
	}
	if r.searchCause == "" && (u.document == nil || s.Version > u.document.Version) {
		u.document, u.erased = s, false
	}
}

// indexed returns the snapshot that the user's one document should hold, or nil if there should be none.
func (u *user) indexed() *snapshot {
	if u == nil || u.erased || u.document == nil || u.document.CompanyID == "" {
		return nil
	}
	return u.document
}

var mobile = regexp.MustCompile(`^\+79\d{9}$`)

func read(record *kgo.Record) *reading {
	r := &reading{Record: record}
	if record.Value == nil {
		return r
	}
	var event struct {
		MessageID, EventType string
		Payload              snapshot
	}
	s := &event.Payload
	switch err := json.Unmarshal(record.Value, &event); {
	case err != nil:
		r.crmCause = "UNREADABLE"
	case event.EventType == "":
		r.crmCause = "MISSING_EVENT_TYPE"
	case event.EventType != "pin.identity.user-upserted":
	case event.MessageID == "":
		r.crmCause = "MISSING_MESSAGE_ID"
	case s.UserID == "":
		r.crmCause = "MISSING_USER_ID"
	case s.Version < 1:
		r.crmCause = "INVALID_VERSION"
	case len(record.Key) == 0:
		r.crmCause = "MISSING_KEY"
	case string(record.Key) != s.UserID:
		r.crmCause = "KEY_MISMATCH"
	default:
		r.snapshot = s
	}
	if r.snapshot == nil {
		r.searchCause = r.crmCause
		return r
	}
	if s.Name.FirstName == "" {
		r.crmCause = "EMPTY_FIRST_NAME"
	} else if !mobile.MatchString(s.PhoneNumber) {
		r.crmCause = "INVALID_PHONE"
	}
	if !strings.HasPrefix(string(s.Status), `"`) || !strings.HasPrefix(string(s.Type), `"`) {
		r.searchCause = "NUMERIC_ENUM"
	}
	return r
}

// History lists a user's snapshots and null values, a line each, to explain a finding.
func (t *Truth) History(id string) string {
	u := t.users[id]
	if u == nil {
		return ""
	}
	var lines strings.Builder
	for _, r := range u.history {
		what := "null value"
		if s := r.snapshot; s != nil {
			what = fmt.Sprintf("v%d company=%s %s %s %s", s.Version, s.CompanyID, s.Name.LastName, s.PhoneNumber, r.crmCause+r.searchCause)
		}
		fmt.Fprintf(&lines, "\t%s partition %d offset %d: %s\n", r.Timestamp.UTC().Format("15:04:05.000"), r.Partition, r.Offset, what)
	}
	return lines.String()
}

// readTopic returns every record, and fails unless that is one for every offset from zero.
func (s Site) readTopic(ctx context.Context, topic string) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Broker), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err == nil {
		err = ends.Error()
	}
	var total int
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	var records []*kgo.Record
	for err == nil && len(records) < total {
		fetches := client.PollFetches(ctx)
		records, err = append(records, fetches.Records()...), fetches.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", topic, err)
	}
	return records, nil
}
