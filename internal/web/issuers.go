package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// CheckIssuer fetches the description of the issuer that operators sign in at, and its keys.
func (o *OIDC) CheckIssuer(ctx context.Context) error {
	provider, err := o.discover(ctx)
	if err != nil {
		return err
	}
	var described struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&described); err != nil {
		return err
	}
	return o.checkKeys(ctx, described.KeysURL)
}

// CheckJEAPIssuer fetches the keys of one of the configured jEAP issuers.
func (o *OIDC) CheckJEAPIssuer(ctx context.Context, issuer string) error {
	return o.checkKeys(ctx, o.jeap[issuer].KeysURL)
}

func (o *OIDC) checkKeys(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("the address of its keys is no URL")
	}
	response, err := o.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var set struct{ Keys []json.RawMessage }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&set) != nil || len(set.Keys) == 0 {
		return fmt.Errorf("%q answers %s, and gives no keys", address, response.Status)
	}
	return nil
}
