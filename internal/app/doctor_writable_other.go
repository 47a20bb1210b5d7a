//go:build !unix

package app

// checkWritable cannot tell without writing.
func checkWritable(string) error { return nil }
