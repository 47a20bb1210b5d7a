package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/database"
)

const (
	sessionCookie     = "ehs_session"
	signedOutDocument = "signed-out"
	maxSignedOut      = 1000
	// clockMargin, in seconds, keeps a sign-out until the session has also expired for an instance whose clock is behind.
	clockMargin = 3600
)

// session is a sign-in that has succeeded. A Principal's own JSON leaves its Identity and Hint out.
type session struct {
	access.Principal
	Who errorstate.Identity `json:"who"`
	Why string              `json:"why,omitempty"`
	// Began is in Unix seconds.
	Began int64 `json:"began"`
}

// signedOut lists the sessions that were signed out before their expiry, for all instances.
type signedOut struct {
	Sessions []endedSession `json:"sessions"`
	// Before ends every session that began earlier. It covers the sessions that were dropped from the full list.
	Before int64 `json:"before,omitempty"`
}

type endedSession struct {
	ID      string `json:"id"`
	Began   int64  `json:"b"`
	Expires int64  `json:"e"`
}

func (out *signedOut) has(s sealed[session]) bool {
	return s.Value.Began < out.Before || slices.ContainsFunc(out.Sessions, func(ended endedSession) bool { return ended.ID == s.id })
}

func (out *signedOut) add(s sealed[session], now int64) {
	out.Sessions = slices.DeleteFunc(out.Sessions, func(ended endedSession) bool { return ended.Expires+clockMargin < now })
	out.Sessions = append(out.Sessions, endedSession{s.id, s.Value.Began, s.Expires})
	if len(out.Sessions) > maxSignedOut {
		slices.SortFunc(out.Sessions, func(a, b endedSession) int { return cmp.Compare(a.Began, b.Began) })
		out.Before, out.Sessions = max(out.Before, out.Sessions[0].Began+1), out.Sessions[1:]
	}
}

func (o *OIDC) beginSession(w http.ResponseWriter, r *http.Request, principal access.Principal) error {
	s := session{principal, principal.Identity, principal.Hint, o.cookies.now().Unix()}
	return setCookie(o.cookies, w, r, sessionCookie, s, o.config.SessionLifetime)
}

func (o *OIDC) readSession(r *http.Request) (access.Principal, error) {
	s, err := readCookie[session](o.cookies, r, sessionCookie)
	if err != nil {
		return access.Principal{}, err
	}
	out, err := database.LoadDocument[signedOut](r.Context(), o.cookies.store, signedOutDocument)
	if err != nil || out.has(s) {
		return access.Principal{}, cmp.Or(err, access.ErrUnauthenticated)
	}
	s.Value.Identity, s.Value.Hint = s.Value.Who, s.Value.Why
	return s.Value.Principal, nil
}

// SignOut ends the browser's session on every instance, but not the one at the issuer.
// If that fails, the browser keeps its cookie, so that it can try again.
func (o *OIDC) SignOut(w http.ResponseWriter, r *http.Request) error {
	s, err := readCookie[session](o.cookies, r, sessionCookie)
	if err == nil {
		// The sign-out is stored even if the browser's tab is closed at once.
		ctx := context.WithoutCancel(r.Context())
		_, err = database.ChangeDocument(ctx, o.cookies.store, signedOutDocument, func(out *signedOut) (bool, error) {
			if out.has(s) {
				return false, nil
			}
			out.add(s, o.cookies.now().Unix())
			return true, nil
		})
	}
	if err != nil && !errors.Is(err, access.ErrUnauthenticated) {
		return err
	}
	o.cookies.remove(w, sessionCookie)
	return nil
}
