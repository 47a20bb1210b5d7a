package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

// Basic is HTTP basic authentication. Without rules, every user may do everything.
type Basic struct {
	config  access.Basic
	mapping Mapping
	guesses *guesses
	cookies *cookies
}

// NewBasic connects to nothing.
func NewBasic(config access.Basic, mapping Mapping, public *url.URL, store persistence.Documents, now func() time.Time) *Basic {
	return &Basic{config: config, mapping: mapping, guesses: newGuesses(), cookies: &cookies{store: store, public: public, now: now}}
}

// browser is a cookie that shows an earlier sign-in. It does not authenticate: it only gives the browser its own budget of guesses.
type browser struct{ User string }

const (
	browserCookie   = "ehs_browser"
	browserLifetime = 30 * 24 * time.Hour
)

// Authenticate implements access.Authenticator.
func (b *Basic) Authenticate(r *http.Request) (access.Principal, error) {
	name, password, given := r.BasicAuth()
	if !given {
		return access.Principal{}, access.ErrUnauthenticated
	}
	users, err := BasicUsers(b.config)
	if err != nil {
		return access.Principal{}, err
	}
	stored, exists := users[name]
	a := attempt{user: name, exists: exists, client: clientOf(r)}
	if id := b.browserOf(r, name); id != "" {
		a.client, a.signedInBefore = id, true
	}
	if err := b.guesses.check(a, b.cookies.now(), stored, password); err != nil {
		return access.Principal{}, err
	}
	if len(b.mapping.Rules) == 0 {
		return Everything(name), nil
	}
	return b.mapping.principal(claims{"sub": name}), nil
}

// Remember sets the browser cookie for a user who has signed in, so that every instance recognises the browser. It is optional.
func (b *Basic) Remember(w http.ResponseWriter, r *http.Request) {
	if name, _, _ := r.BasicAuth(); b.browserOf(r, name) == "" {
		_ = setCookie(b.cookies, w, r, browserCookie, browser{name}, browserLifetime)
	}
}

func (b *Basic) browserOf(r *http.Request, user string) (id string) {
	if cookie, err := readCookie[browser](b.cookies, r, browserCookie); err == nil && cookie.Value.User == user {
		return cookie.id
	}
	return ""
}

// BasicUsers returns each user's password or hash.
func BasicUsers(config access.Basic) (map[string]string, error) {
	entries, err := text.ReadSecret(strings.ReplaceAll(config.Users, ",", "\n"), config.UsersFile)
	if err != nil {
		return nil, err
	}
	users := map[string]string{}
	for i, entry := range strings.Split(strings.TrimPrefix(entries, "\uFEFF"), "\n") {
		entry = strings.TrimSpace(entry)
		if entry == "" || entry[0] == '#' {
			continue
		}
		name, password, _ := strings.Cut(entry, ":")
		name, password = strings.TrimSpace(name), strings.TrimSpace(password)
		if name == "" || password == "" {
			return nil, fmt.Errorf("entry %d is not name:password; a password with a comma needs the file", i+1)
		}
		_, notBcrypt := bcrypt.Cost([]byte(password))
		if notBcrypt != nil && (strings.HasPrefix(password, "{SHA}") || password[0] == '$' && strings.Count(password, "$") >= 3) {
			return nil, fmt.Errorf(`entry %d holds a hash that is not bcrypt: make it with "htpasswd -B"`, i+1)
		}
		if _, repeated := users[name]; repeated {
			return nil, fmt.Errorf("entry %d repeats a user: keep only their present password", i+1)
		}
		users[name] = password
	}
	if len(users) == 0 {
		return nil, errors.New("name at least one user, as name:password")
	}
	return users, nil
}

// Everything returns a principal with every permission.
func Everything(name string) access.Principal {
	return access.Principal{Name: name, Grants: []access.Grant{{Permissions: access.Permissions()}}}
}
