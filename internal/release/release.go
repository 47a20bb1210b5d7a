// Package release names this release of the library.
package release

// Version is compared with the oldest release that the database's schema allows.
const Version = "v0.1.0"
