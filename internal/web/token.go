package web

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
)

const clockSkew = 30 * time.Second

// verifierConfig leaves a token's audience to the caller. Without algorithms, it accepts those that the issuer announces.
func verifierConfig(algorithms ...string) *oidc.Config {
	now := func() time.Time { return time.Now().Add(-clockSkew) }
	return &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms, Now: now}
}

// verify checks a JWT's signature, issuer and expiry.
func verify(ctx context.Context, verifier *oidc.IDTokenVerifier, raw string) (*oidc.IDToken, claims, error) {
	var c claims
	token, err := verifier.Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&c)
	}
	switch {
	case err == nil:
		return token, c, nil
	case strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys"): // go-oidc keeps only the cause's text
		return nil, nil, errors.New("the issuer's keys cannot be had: " + text.Cut(text.HideSecrets(err.Error()), 500))
	}
	return nil, nil, refuse("%w", err)
}

// claimedIssuer reads iss without checking anything, to choose who checks the token.
func claimedIssuer(raw string) string {
	_, rest, _ := strings.Cut(raw, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	var c claims
	_ = json.Unmarshal(payload, &c)
	return c.text("iss")
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", access.ErrUnauthenticated, fmt.Errorf(format, args...))
}
