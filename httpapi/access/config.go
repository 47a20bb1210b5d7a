package access

import "time"

// OIDC signs browsers in by the code flow with PKCE, and accepts bearer JWTs from scripts.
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
	// JEAP names the issuers whose bearer tokens are checked by jEAP's rules.
	JEAP JEAP
}

// JEAP accepts bearer tokens as a jEAP service does. They need the claim ctx, and may lack an audience.
type JEAP struct {
	// Issuers may include OIDC.Issuer, whose bearer tokens are then checked by these rules alone.
	Issuers []JEAPIssuer
	// ResourceID must be in a token's aud, unless that is empty or ctx is B2B. Default: the service's name.
	ResourceID string
	// IntrospectionSecret goes with an issuer's ClientID. IntrospectionSecretFile is read for each call.
	IntrospectionSecret, IntrospectionSecretFile string
}

// JEAPIssuer is an authorization server or a B2B gateway.
type JEAPIssuer struct {
	// Issuer is the claim iss of its tokens. It is required.
	Issuer string
	// KeysURL serves its keys. Default: <Issuer>/protocol/openid-connect/certs.
	KeysURL string
	// Contexts are the values of ctx that it may issue: USER, SYS or B2B. Default: USER and SYS.
	Contexts []string
	// EIAM reads role as userroles and userExtId as ext_id, and takes ctx to be USER.
	EIAM bool

	// Introspect says for which tokens the issuer is asked whether they are active, and for the claims that they lack.
	// It is "always", or "lightweight" for only the tokens that lack their roles. Default: none.
	Introspect string
	// IntrospectionURL is where to ask. Default: <Issuer>/protocol/openid-connect/token/introspect.
	IntrospectionURL string
	// ClientID is the client that calls IntrospectionURL. Default: JEAP.ResourceID.
	ClientID string
	// SecretFile holds that client's secret, if it is not JEAP.IntrospectionSecret.
	SecretFile string
}

// Scraper is whoever may read the metrics. Without a password, everyone may.
type Scraper struct {
	// User is "prometheus" by default.
	User string
	// Password may be a bcrypt hash. PasswordFile is read for each request.
	Password, PasswordFile string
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
