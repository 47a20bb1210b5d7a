package web

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/ehs/ehs/httpapi/access"
)

func TestAFloodOfNamesIsForgottenButAUsersGuessesAreNot(t *testing.T) {
	g := newGuesses()
	guess := func(user string) error {
		return g.check(attempt{user: user, exists: user == "anna"}, time.Unix(1, 0), "right", "wrong")
	}
	for range freeGuesses {
		_, _ = guess("anna"), guess("nobody")
	}
	for i := range maxCached {
		_ = guess(strconv.Itoa(i))
	}
	if _, limited := errors.AsType[*TooManyGuesses](guess("anna")); !limited || !errors.Is(guess("nobody"), access.ErrUnauthenticated) {
		t.Errorf("anna: %v; nobody: %v", guess("anna"), guess("nobody"))
	}
}

func TestAFullListOfSignOutsRevivesNoSession(t *testing.T) {
	began := func(at int64) sealed[session] {
		return sealed[session]{Value: session{Began: at}, Expires: at + 10_000, id: strconv.FormatInt(at, 10)}
	}
	var out signedOut
	for at := range int64(maxSignedOut + 5) {
		out.add(began(2*at), 2*at)
	}
	if len(out.Sessions) != maxSignedOut || !out.has(began(0)) || !out.has(began(8)) || !out.has(began(10)) || out.has(began(11)) {
		t.Errorf("%d sessions, and all before %d", len(out.Sessions), out.Before)
	}
	out.add(began(50_000), 50_000)
	if len(out.Sessions) != 1 {
		t.Errorf("%d sessions are kept after they have expired", len(out.Sessions)-1)
	}
}
