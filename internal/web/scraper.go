package web

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
)

// ScraperPassword returns the password or its hash, without the prefix by which Spring names its form.
func ScraperPassword(scraper access.Scraper) (string, error) {
	given, err := text.ReadSecret(scraper.Password, scraper.PasswordFile)
	password := strings.TrimPrefix(strings.TrimPrefix(given, "{noop}"), "{bcrypt}")
	if err == nil && password == "" && given+scraper.PasswordFile != "" {
		err = errors.New("the password is empty: give one, or leave the setting out")
	}
	return password, err
}

// OnlyScraper asks for the scraper's password, if it has one.
func OnlyScraper(scraper access.Scraper, now func() time.Time, log *zap.Logger, metrics http.Handler) http.Handler {
	if scraper.Password+scraper.PasswordFile == "" {
		return metrics
	}
	guesses := newGuesses()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stored, err := ScraperPassword(scraper)
		if err != nil {
			log.Error("the metrics' password cannot be read", zap.Error(err))
			http.Error(w, "the password cannot be checked; the log says why", http.StatusServiceUnavailable)
			return
		}
		user, password, given := r.BasicAuth()
		if given {
			a := attempt{user: user, exists: user == cmp.Or(scraper.User, "prometheus"), client: clientOf(r)}
			err = guesses.check(a, now(), stored, password)
		}
		switch limited, isLimited := errors.AsType[*TooManyGuesses](err); {
		case isLimited:
			w.Header().Set("Retry-After", strconv.Itoa(limited.Seconds))
			http.Error(w, limited.Error(), http.StatusTooManyRequests)
		case !given || err != nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="metrics", charset="UTF-8"`)
			http.Error(w, "the metrics need a password", http.StatusUnauthorized)
		default:
			metrics.ServeHTTP(w, r)
		}
	})
}
