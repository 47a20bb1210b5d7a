package web

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/persistence"
)

// cookies are encrypted with a key in the database, so that every instance can read them.
type cookies struct {
	store  persistence.Documents
	public *url.URL
	now    func() time.Time
	seal   atomic.Pointer[cipher.AEAD]
}

type sealed[T any] struct {
	Value   T     `json:"v"`
	Expires int64 `json:"e"`
	// id is a digest of the sealed bytes, which differ for every cookie that is set.
	id string
}

func (c *cookies) aead(ctx context.Context) (cipher.AEAD, error) {
	for c.seal.Load() == nil {
		key, err := c.store.Document(ctx, "session-key")
		if err != nil {
			return nil, err
		}
		if key.Version == 0 {
			key.Value = make([]byte, 32)
			_, _ = rand.Read(key.Value)
			if _, err := c.store.SaveDocument(ctx, key); err != nil {
				return nil, err
			}
			continue // another instance may have been first
		}
		block, err := aes.NewCipher(key.Value)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		c.seal.Store(&aead)
	}
	return *c.seal.Load(), nil
}

func (c *cookies) write(w http.ResponseWriter, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure follows the public URL, so that http://localhost works
		Name: name, Value: value, Path: cmp.Or(c.public.Path, "/"), MaxAge: maxAge,
		HttpOnly: true, Secure: c.public.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

func (c *cookies) remove(w http.ResponseWriter, name string) { c.write(w, name, "", -1) }

func setCookie[T any](c *cookies, w http.ResponseWriter, r *http.Request, name string, value T, lifetime time.Duration) error {
	aead, err := c.aead(r.Context())
	if err != nil {
		return err
	}
	plain, err := json.Marshal(sealed[T]{Value: value, Expires: c.now().Add(lifetime).Unix()})
	if err != nil {
		return err
	}
	encrypted := aead.Seal(nil, nil, plain, []byte(name)) //nolint:gosec // this AEAD draws its own nonce
	encoded := base64.RawURLEncoding.EncodeToString(encrypted)
	if len(encoded) > 4000 {
		return errors.New("the sign-in does not fit a cookie: let fewer access rules match one user")
	}
	c.write(w, name, encoded, int(lifetime.Seconds()))
	return nil
}

// readCookie tries each cookie of the name, since another service on the host can set one too.
func readCookie[T any](c *cookies, r *http.Request, name string) (none sealed[T], err error) {
	for _, cookie := range r.CookiesNamed(name) {
		aead, err := c.aead(r.Context())
		if err != nil {
			return none, err
		}
		var content sealed[T]
		raw, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
		plain, err := aead.Open(nil, nil, raw, []byte(name))
		if err == nil && json.Unmarshal(plain, &content) == nil && c.now().Unix() < content.Expires {
			digest := sha256.Sum256(raw)
			content.id = base64.RawURLEncoding.EncodeToString(digest[:12])
			return content, nil
		}
	}
	return none, access.ErrUnauthenticated
}
