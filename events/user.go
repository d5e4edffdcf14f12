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
		if strings.EqualFold(status, known) {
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
