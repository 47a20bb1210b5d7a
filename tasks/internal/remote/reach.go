package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
)

// Reach returns nil if the server of the address gives any answer.
// It asks for the root without credentials, since any request to the address itself might set something off.
func (c *Client) Reach(ctx context.Context, address string) error {
	u, ok := WebURL(address)
	if !ok {
		return fmt.Errorf("the URL of %s cannot be read", c.Name)
	}
	root := url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"}
	if _, err := c.Do(ctx, http.MethodHead, root.String(), http.Header{}, nil); Status(err) == 0 {
		return err
	}
	return nil
}
