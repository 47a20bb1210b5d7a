package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"golang.org/x/crypto/bcrypt"

	"github.com/ehs/ehs/httpapi/access"
)

const (
	// A budget allows freeGuesses wrong passwords at once, and then one for each guessInterval.
	freeGuesses   = 10
	guessInterval = time.Minute
	// maxCached bounds each cache: of the clients' budgets, of the unknown user names' budgets, and of verified passwords.
	maxCached = 10_000
)

// TooManyGuesses is the error for a password that was not checked, because its budget is used up.
type TooManyGuesses struct {
	// Seconds is the time until the next try, for Retry-After.
	Seconds int
}

func (e *TooManyGuesses) Error() string {
	return fmt.Sprintf("There have been too many wrong passwords for this user. Try again in %d seconds.", e.Seconds)
}

// budget limits the wrong passwords of those who share it.
type budget struct {
	mu sync.Mutex
	// fullAt is when the budget allows freeGuesses wrong passwords again.
	fullAt time.Time
}

// try holds the lock while it checks, so that parallel requests get no more tries.
func (b *budget) try(now time.Time, isCorrect func() bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	debt := max(b.fullAt.Sub(now), 0)
	if wait := debt - (freeGuesses-1)*guessInterval; wait > 0 {
		return &TooManyGuesses{int((wait + time.Second - 1) / time.Second)}
	}
	if isCorrect() {
		return nil
	}
	b.fullAt = now.Add(debt + guessInterval)
	return access.ErrUnauthenticated
}

// guesses keeps a budget for each user name, whatever address a guess comes from.
// A client that has given the right password gets its own, so that a guesser does not lock it out.
type guesses struct {
	mu    sync.Mutex
	users map[string]*budget
	// unknownUsers are limited like real users, or a 429 would reveal which names exist.
	unknownUsers, clients *ttlcache.Cache[digest, *budget]
	// verified caches the passwords that matched, since bcrypt is too slow to run for each request.
	verified *ttlcache.Cache[digest, struct{}]
}

// digest is a cache key of a fixed size, however long a text the request has sent.
type digest = [sha256.Size]byte

func newGuesses() *guesses {
	capacity := ttlcache.WithCapacity[digest, *budget](maxCached)
	return &guesses{
		users: map[string]*budget{}, unknownUsers: ttlcache.New(capacity), clients: ttlcache.New(capacity),
		verified: ttlcache.New(ttlcache.WithCapacity[digest, struct{}](maxCached)),
	}
}

// attempt is one request's try at a password.
type attempt struct {
	user   string
	exists bool
	// client identifies the sender.
	client string
	// signedInBefore means that a cookie shows an earlier sign-in of this client.
	signedInBefore bool
}

// clientOf describes a request's sender. Forging the headers gains nothing but the budget of a client that has signed in.
func clientOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return strings.Join(append([]string{host, r.UserAgent()}, r.Header.Values("X-Forwarded-For")...), "\n")
}

// check returns nil, access.ErrUnauthenticated or a TooManyGuesses.
func (g *guesses) check(a attempt, now time.Time, stored, password string) error {
	err := g.budgetOf(a).try(now, func() bool { return a.exists && g.matches(stored, password) })
	if err == nil {
		a.signedInBefore = true
		g.budgetOf(a) // creates the client's own budget
	}
	return err
}

func (g *guesses) budgetOf(a attempt) *budget {
	g.mu.Lock()
	defer g.mu.Unlock()
	client := sha256.Sum256([]byte(a.user + ":" + a.client))
	if a.signedInBefore || g.clients.Has(client) {
		own, _ := g.clients.GetOrSet(client, &budget{})
		return own.Value()
	}
	if !a.exists {
		shared, _ := g.unknownUsers.GetOrSet(sha256.Sum256([]byte(a.user)), &budget{})
		return shared.Value()
	}
	if g.users[a.user] == nil {
		g.users[a.user] = &budget{}
	}
	return g.users[a.user]
}

func (g *guesses) matches(stored, password string) bool {
	if _, err := bcrypt.Cost([]byte(stored)); err != nil {
		want, got := sha256.Sum256([]byte(stored)), sha256.Sum256([]byte(password))
		return subtle.ConstantTimeCompare(want[:], got[:]) == 1
	}
	pair := sha256.Sum256([]byte(stored + password))
	if g.verified.Get(pair) != nil {
		return true
	}
	if bcrypt.CompareHashAndPassword([]byte(stored), []byte(password)) != nil {
		return false
	}
	g.verified.Set(pair, struct{}{}, ttlcache.NoTTL)
	return true
}
