package rig

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// User is a snapshot as the identity service has it. An empty Company means none.
type User struct {
	ID                  string
	Version             int64
	First, Middle, Last string
	Phone, Email        string
	Type, Status        string
	Company             string
}

var phones atomic.Int64

// NewPhone returns a number that no other call has returned.
func NewPhone() string { return fmt.Sprintf("+7916%07d", phones.Add(1)) }

// NewID returns a random UUID.
func NewID() string { return uuid.New().String() }

// NewUser returns an active agent of a company, or of none, at version 1.
func NewUser(company string) User {
	return User{
		ID: NewID(), Version: 1, First: "Юлия", Middle: "Сергеевна", Last: "Щукина",
		Phone: NewPhone(), Email: "yulia@example.com", Type: "Agent", Status: "Active", Company: company,
	}
}

// Next returns the user's next version, with a change.
func (u User) Next(change func(*User)) User {
	u.Version++
	change(&u)
	return u
}

// Renamed returns the next version, with another surname.
func (u User) Renamed(last string) User { return u.Next(func(u *User) { u.Last = last }) }

// MovedTo returns the next version, in another company or none.
func (u User) MovedTo(company string) User { return u.Next(func(u *User) { u.Company = company }) }

// WithPhone returns the next version, with another number.
func (u User) WithPhone(phone string) User { return u.Next(func(u *User) { u.Phone = phone }) }

// Object is a JSON object that a test can spoil before it is sent.
type Object = map[string]any

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Event returns the user's event under a new MessageId.
func (u User) Event() Object {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	return Object{
		"MessageId": NewID(), "EventType": "pin.identity.user-upserted", "ContractVersion": 1, "CreatedAt": now,
		"Payload": Object{
			"UserId": u.ID, "Version": u.Version, "Name": Object{"FirstName": u.First, "MiddleName": orNull(u.Middle), "LastName": u.Last},
			"PhoneNumber": u.Phone, "Email": orNull(u.Email), "Type": u.Type, "Status": u.Status, "CompanyId": orNull(u.Company), "UpdatedAt": now,
		},
	}
}

// Record returns the user's event as a record, after edits to its envelope and payload.
func (u User) Record(edits ...func(envelope, payload Object)) *kgo.Record {
	event := u.Event()
	for _, edit := range edits {
		edit(event, event["Payload"].(Object))
	}
	value, err := json.Marshal(event)
	if err != nil {
		panic(err)
	}
	return &kgo.Record{Key: []byte(u.ID), Value: value}
}

// Tombstone returns the null value that erases the user.
func (u User) Tombstone() *kgo.Record { return &kgo.Record{Key: []byte(u.ID)} }

// Save writes the users to identity.users, unless a later version is there.
func (r *Rig) Save(users ...User) {
	r.T.Helper()
	_, err := r.DB.Exec(r.T.Context(), `
		insert into identity.users as old (id, company_id, first_name, middle_name, last_name, phone_number, email, type, status, version)
		select distinct on ("ID") "ID", nullif("Company", '')::uuid, "First", nullif("Middle", ''), "Last", "Phone", nullif("Email", ''), "Type", "Status", "Version"
		from json_to_recordset($1) as u ("ID" uuid, "Company" text, "First" text, "Middle" text, "Last" text, "Phone" text, "Email" text, "Type" text, "Status" text, "Version" bigint)
		order by "ID", "Version" desc
		on conflict (id) do update
		set (company_id, first_name, middle_name, last_name, phone_number, email, type, status, version, updated_at) =
		    (excluded.company_id, excluded.first_name, excluded.middle_name, excluded.last_name, excluded.phone_number,
		     excluded.email, excluded.type, excluded.status, excluded.version, now())
		where old.version < excluded.version`, users)
	require.NoError(r.T, err)
}

// Send publishes the users' events in order, and leaves the source table alone.
func (r *Rig) Send(users ...User) {
	r.T.Helper()
	records := make([]*kgo.Record, len(users))
	for i, u := range users {
		records[i] = u.Record()
	}
	r.Produce(records...)
}

// Publish does what the identity service does: Save, then Send.
func (r *Rig) Publish(users ...User) {
	r.T.Helper()
	r.Save(users...)
	r.Send(users...)
}
