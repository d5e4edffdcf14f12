package events

import "uuid"

// Completion is what the source of truth has to say about an event's absent fields.
type Completion struct {
	// Lost are the fields that the producer should have sent.
	Lost Fields
	// Unknown are those that the snapshot cannot be applied without.
	Unknown Fields
	// Overtaken is set if the snapshot cannot be completed and a later one is on its way.
	Overtaken bool
}

// DependsOn reports whether the user's document could differ by what the event left out.
func (u *User) DependsOn(omitted Omissions) bool {
	return omitted.Absent != 0 && (u.InCompany() || omitted.Absent.Has(FieldCompanyID))
}

// Complete fills in u's absent fields from the user's row in the source, which has
// Version 0 if there is none. A row older than the snapshot proves nothing.
//
// Where CompanyId is absent, u must come with the company that the user was last seen in.
// It can stay or be cleared, but not change: only an event may move a user, or the old copy would be lost track of.
func (u *User) Complete(omitted Omissions, source *User) (c Completion) {
	if source.Version < u.Version {
		if c.Lost, c.Unknown = omitted.Doubtful, omitted.Doubtful; c.Unknown == 0 && omitted.Absent.Has(FieldCompanyID) {
			u.CompanyID = uuid.Nil()
		}
		return c
	}
	ours, theirs := u.Texts(), source.Texts()
	for f := range (omitted.Absent &^ FieldCompanyID.Set()).All() {
		if *ours[f] = *theirs[f]; *ours[f] != "" {
			c.Lost |= f.Set()
		}
	}
	if omitted.Absent.Has(FieldCompanyID) {
		if !source.InCompany() {
			u.CompanyID = uuid.Nil()
		} else if c.Lost |= FieldCompanyID.Set(); source.CompanyID != u.CompanyID {
			c.Unknown = FieldCompanyID.Set()
		}
	}
	if source.Version > u.Version {
		return Completion{Overtaken: c.Unknown != 0} // the field may have been null then
	}
	return c
}
