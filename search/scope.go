package search

import "uuid"

// Actor is who asks, as their credentials describe them.
type Actor struct {
	Platform  bool      // acts for the platform, so in any company
	Company   uuid.UUID // uuid.Nil() for an investor
	CanView   bool      // holds identity.users.view
	CanManage bool      // holds identity.users.manage, which lifts the masks
}

// Scope is the right to search one company, or all. Only an Actor makes one,
// and Search refuses the zero value.
type Scope struct {
	company    uuid.UUID
	everywhere bool
	unmasked   bool
}

// Authorize returns the scope in which the actor may search company, or an
// *Error that says why they may not.
func (a Actor) Authorize(company uuid.UUID) (Scope, error) {
	switch {
	case company == uuid.Nil():
		return Scope{}, invalid(CodeInvalidCompany, "the all-zero id names no company")
	case !a.Platform && a.Company == uuid.Nil():
		return Scope{}, forbidden(CodeNoCompany, "only members of a company and platform staff can search users")
	case !a.CanView:
		return Scope{}, errMayNotView
	case !a.Platform && a.Company != company:
		return Scope{}, forbidden(CodeOtherCompany, "the caller can search their own company only")
	}
	return Scope{company: company, unmasked: a.CanManage}, nil
}

var errMayNotView = forbidden(CodeMissingPermission, "searching users needs the permission identity.users.view")

// AuthorizeEverywhere is Authorize for every company at once.
func (a Actor) AuthorizeEverywhere() (Scope, error) {
	switch {
	case !a.Platform:
		return Scope{}, forbidden(CodePlatformOnly, "only platform staff can search every company")
	case !a.CanView:
		return Scope{}, errMayNotView
	}
	return Scope{everywhere: true, unmasked: a.CanManage}, nil
}
