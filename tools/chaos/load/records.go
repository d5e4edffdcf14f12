package load

import (
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// event is the wire format. Empty fields are left out, as the contract allows.
type event struct {
	MessageID       string `json:"MessageId,omitempty"`
	EventType       string `json:",omitempty"`
	ContractVersion int
	CreatedAt       time.Time
	Payload         struct {
		UserID  string `json:"UserId,omitempty"`
		Version int64
		Name    struct {
			FirstName, LastName string
			MiddleName          string `json:",omitempty"`
		}
		PhoneNumber, Email, Type string
		Status                   json.RawMessage
		CompanyID                string `json:"CompanyId,omitempty"`
		UpdatedAt                time.Time
	}

	key []byte
}

func (u *person) event(messageID string) *event {
	e := &event{MessageID: messageID, EventType: "pin.identity.user-upserted", ContractVersion: 1, CreatedAt: time.Now().UTC(), key: []byte(u.ID)}
	p := &e.Payload
	p.UserID, p.Version, p.CompanyID, p.UpdatedAt = u.ID, u.Version, u.Company, u.UpdatedAt
	p.Name.FirstName, p.Name.MiddleName, p.Name.LastName = u.First, u.Middle, u.Last
	p.PhoneNumber, p.Email, p.Type, p.Status = u.Phone, u.Email, u.Type, json.RawMessage(`"`+u.Status+`"`)
	return e
}

func (e *event) record() *kgo.Record {
	value, _ := json.Marshal(e) // it has nothing that could fail
	return &kgo.Record{Key: e.key, Value: value}
}

// useless returns a record that neither processor may apply. It claims a far
// higher version, so it would show at the end if one did.
func (p *population) useless(u *person) *kgo.Record {
	e := u.event(p.id())
	e.Payload.Version += 1000
	switch p.random.IntN(9) {
	case 0:
		e.EventType = "pin.identity.user-blocked"
	case 1:
		e.EventType = ""
	case 2:
		e.MessageID = ""
	case 3:
		e.Payload.UserID = ""
	case 4:
		e.Payload.Version = 0
	case 5:
		e.key = nil
	case 6:
		e.key = []byte(p.id())
	case 7:
		return &kgo.Record{Key: e.key, Value: []byte{}}
	default:
		return &kgo.Record{Key: e.key, Value: e.record().Value[:100]}
	}
	return e.record()
}
