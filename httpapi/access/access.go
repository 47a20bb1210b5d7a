// Package access says who an operator is and what they may do.
package access

import (
	"errors"
	"net/http"
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// Permission allows one kind of action.
type Permission string

// The permissions. None implies another.
const (
	// View shows errors, their messages, operations and the audit trail, and exports them.
	View Permission = "view"
	// Resend also reactivates dead letters.
	Resend Permission = "resend"
	// Close also reopens errors and dismisses dead letters.
	Close Permission = "close"
	// EditPayload, together with Resend, sends a changed message.
	EditPayload Permission = "edit-payload"
	Erase       Permission = "erase"
	ViewGroups  Permission = "view-groups"
	EditGroups  Permission = "edit-groups"
	// Unmask shows messages as they are, where a redactor would mask them.
	Unmask Permission = "unmask"
)

// Permissions returns all permissions.
func Permissions() []Permission {
	return []Permission{View, Resend, Close, EditPayload, Erase, ViewGroups, EditGroups, Unmask}
}

// Grant gives permissions for some services.
type Grant struct {
	Permissions []Permission `json:"permissions"`
	// Services limits the grant to the errors of these services. Empty means all.
	Services []string `json:"services,omitempty"`
}

// Principal is whoever makes a request.
type Principal struct {
	// Name is shown in the audit trail.
	Name   string  `json:"name"`
	Grants []Grant `json:"grants"`
	// Identity, if known, is recorded in the audit trail as jEAP's routes show it.
	Identity errorstate.Identity `json:"-"`
	// Hint, if set, is a sentence that says why grants may be missing. It is shown with a refusal.
	Hint string `json:"-"`
}

// Scope returns the services for which p has the permission, or all.
func (p Principal) Scope(permission Permission) (services []string, all bool) {
	for _, grant := range p.Grants {
		if !slices.Contains(grant.Permissions, permission) {
			continue
		}
		if len(grant.Services) == 0 {
			return nil, true
		}
		services = append(services, grant.Services...)
	}
	return services, false
}

// Has reports whether p has the permission for any service.
func (p Principal) Has(permission Permission) bool {
	services, all := p.Scope(permission)
	return all || len(services) > 0
}

// May reports whether p has the permission for this service.
func (p Principal) May(permission Permission, service string) bool {
	services, all := p.Scope(permission)
	return all || slices.Contains(services, service)
}

// Authenticator tells who makes a request. It is called for each request, from several goroutines.
type Authenticator interface {
	// Authenticate fails with ErrUnauthenticated for credentials that are missing
	// or wrong, which is answered with 401. Any other error is answered with 503.
	Authenticate(r *http.Request) (Principal, error)
}

// AuthenticatorFunc makes an Authenticator of a function.
type AuthenticatorFunc func(r *http.Request) (Principal, error)

// Authenticate calls f.
func (f AuthenticatorFunc) Authenticate(r *http.Request) (Principal, error) { return f(r) }

// ErrUnauthenticated means that a request's credentials are missing or wrong.
var ErrUnauthenticated = errors.New("not signed in")
