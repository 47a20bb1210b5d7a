package persistence

// Config says where a bundled Store keeps its data.
type Config struct {
	// URL is postgres://user@host/database, jdbc:postgresql://host/database or sqlite:PATH.
	URL string
	// URLFile names a file that holds the URL. A new user or password in it applies from the next connection.
	URLFile string
	// Password replaces the password in the URL.
	Password string
	// PasswordFile names a file that holds the password. It is read for each new connection.
	PasswordFile string
	// Schema is the PostgreSQL schema for the tables. It is created if it is
	// missing. Default: the URL's currentSchema, or else the user's own search path.
	Schema string
	// PoolSize is the most connections to keep open. Default: 10.
	PoolSize int
}
