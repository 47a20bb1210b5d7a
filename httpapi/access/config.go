package access

import "time"

// OIDC signs browsers in by the code flow with PKCE, and takes bearer JWTs from scripts.
// Register <public URL>/auth/callback as the client's redirect URI.
type OIDC struct {
	// Issuer and ClientID are required.
	Issuer, ClientID string
	// ClientSecret is empty for a public client. ClientSecretFile is read for each sign-in.
	ClientSecret, ClientSecretFile string
	// Scopes are asked for besides openid. Default: profile and email.
	Scopes []string
	// Audiences are accepted in a bearer token besides ClientID.
	Audiences []string
	// SessionLifetime is how long a sign-in, and the permissions read at it, last. Default: 8 hours.
	SessionLifetime time.Duration
}

// Basic signs in by user name and password.
type Basic struct {
	// Users holds name:password entries, one to a line or between commas. A password may be a bcrypt hash.
	Users string
	// UsersFile names a file with such lines, as "htpasswd -B" writes. It is read for each request.
	UsersFile string
}

// Rule gives a Grant to those whose claim has a value. A basic user's only claim is sub, their name.
type Rule struct {
	// Claim names the claim. Dots lead into nested objects, as in realm_access.roles.
	Claim string
	// Value is the claim's value, or one in its list. * stands for any.
	Value string
	Grant
}
