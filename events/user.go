// Package events is the wire contract of the identity topic: decoding,
// validation, phone numbers and the masks for personal data.
package events

import (
	"strings"
	"time"
	"uuid"
)

// User is one validated snapshot of a person, read from an event or from the
// source table. Its names, phone and email are personal data: mask them before
// they go anywhere but a projection.
type User struct {
	ID      uuid.UUID
	Version int64

	FirstName  string
	MiddleName string // empty when there is none
	LastName   string
	Phone      string // E.164, empty when missing or not convertible
	Email      string

	Type      string
	Status    string
	CompanyID uuid.UUID // uuid.Nil() for someone who is in no company
	UpdatedAt time.Time // zero when unknown
}

// Texts returns the user's text fields, by Field. Decoding, cleaning and reading the source all go by it.
func (u *User) Texts() [TextFields]*string {
	return [...]*string{
		FieldFirstName: &u.FirstName, FieldMiddleName: &u.MiddleName, FieldLastName: &u.LastName,
		FieldPhone: &u.Phone, FieldEmail: &u.Email, FieldType: &u.Type, FieldStatus: &u.Status,
	}
}

// Field is one thing that usersync reads from an event.
type Field uint8

// The fields: first a user's texts, then the rest of the payload, then the metadata.
const (
	FieldFirstName Field = iota
	FieldMiddleName
	FieldLastName
	FieldPhone
	FieldEmail
	FieldType
	FieldStatus

	FieldCompanyID
	FieldUserID
	FieldVersion
	FieldUpdatedAt

	FieldMessageID
	FieldEventType
	FieldContractVersion
	FieldCreatedAt
	fieldCount

	// TextFields is how many of them are a user's texts.
	TextFields = FieldCompanyID
)

// fieldInfo has each field's name, its column in the users table, the headers that may carry it, and what other producers call it.
// A synonym is never read: it is a guess for `usersync init`, and a sign that a field has been renamed.
var fieldInfo = [fieldCount]struct{ name, column, headers, synonyms string }{
	FieldFirstName:  {"FirstName", "first_name", "", "GivenName First Forename"},
	FieldMiddleName: {"MiddleName", "middle_name", "", "Patronymic PatronymicName Middle SecondName FatherName"},
	FieldLastName:   {"LastName", "last_name", "", "Surname FamilyName Last"},
	FieldPhone:      {"PhoneNumber", "phone_number", "", "Phone Mobile MobilePhone MobileNumber Telephone CellPhone Msisdn"},
	FieldEmail:      {"Email", "email", "", "EmailAddress Mail"},
	FieldType:       {"Type", "type", "", "UserType Kind AccountType Role"},
	FieldStatus:     {"Status", "status", "", "UserStatus State AccountStatus"},

	FieldCompanyID: {"CompanyId", "company_id", "", "OrganizationId OrganisationId OrgId AgencyId EmployerId TenantId Company Organization"},
	FieldUserID:    {"UserId", "id", "", "AccountId IdentityId AggregateId Id"},
	FieldVersion:   {"Version", "version", "", "AggregateVersion UserVersion EntityVersion Revision RowVersion Sequence"},
	FieldUpdatedAt: {"UpdatedAt", "updated_at", "", "ModifiedAt UpdatedOn ModifiedOn LastModified LastModifiedAt ChangedAt Modified Updated UpdatedAtUtc"},

	FieldMessageID:       {"MessageId", "", "MessageId ce_id id", "EventId MsgId x-message-id x-message cap-msg-id Id"},
	FieldEventType:       {"EventType", "", "EventType ce_type MessageType MT-MessageType type", "EventName x-event-type x-type cap-msg-name __TypeId__ $type Type"},
	FieldContractVersion: {"ContractVersion", "", "ContractVersion", ""},
	FieldCreatedAt:       {"CreatedAt", "", "CreatedAt ce_time", "OccurredAt OccurredOn Timestamp SentAt"},
}

// The statuses that the identity service defines.
const (
	StatusInvited  = "Invited"
	StatusActive   = "Active"
	StatusBlocked  = "Blocked"
	StatusArchived = "Archived"
)

// Statuses lists them.
var Statuses = []string{StatusInvited, StatusActive, StatusBlocked, StatusArchived}

// KnownStatus returns the usual spelling of a status, or "" for an unknown one.
func KnownStatus(status string) string {
	for _, known := range Statuses {
		if len(status) == len(known) && strings.EqualFold(status, known) {
			return known
		}
	}
	return ""
}

// IsActive reports whether a search may show the user.
func (u *User) IsActive() bool {
	return u.Status == StatusActive || u.Status == StatusInvited
}

// InCompany reports whether the user belongs in the search index.
func (u *User) InCompany() bool { return u.CompanyID != uuid.Nil() }

// Detach copies the user's texts into one piece, so that they do not keep a whole fetch response in memory.
func (u *User) Detach() {
	texts, size := u.Texts(), 0
	for _, text := range texts {
		size += len(*text)
	}
	all := make([]byte, 0, size)
	for _, text := range texts {
		all = append(all, *text...)
		*text = view(all[len(all)-len(*text):])
	}
}
