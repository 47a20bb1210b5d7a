//go:build unix

package app

import "syscall"

// checkWritable opens nothing, since closing a file would drop the locks that SQLite holds on it in this process.
func checkWritable(path string) error {
	const mayWrite = 2 // W_OK
	return syscall.Access(path, mayWrite)
}
