package app

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// withoutRoot makes the test's thread pass for another user when it asks about a file, since root may write anything.
// The thread stays locked, and so ends with the test.
func withoutRoot(t *testing.T) {
	if os.Getuid() == 0 {
		runtime.LockOSThread()
		const nobody = 65534
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, nobody, 0, 0); errno != 0 {
			t.Fatal(errno)
		}
	}
}

func TestTheDoctorFindsWhatSQLiteCannotWrite(t *testing.T) {
	p := newPatient(t)
	dir := filepath.Dir(p.file)
	ok := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	check := func(name string, closed, open os.FileMode) {
		t.Helper()
		ok(os.Chmod(name, closed))
		if f := p.config().examineDatabase(t.Context())[0]; f.verdict != failed || !strings.Contains(f.text, "write to "+name+":") {
			t.Errorf("%s is read-only: %v", name, f)
		}
		ok(os.Chmod(name, open))
		if f := p.config().examineDatabase(t.Context())[0]; f.verdict != passed {
			t.Errorf("%s can be written: %v", name, f)
		}
	}
	withoutRoot(t)
	ok(os.Chmod(filepath.Dir(dir), 0o755))
	check(dir, 0o555, 0o777)
	ok(os.WriteFile(p.file, nil, 0o600))
	check(p.file, 0o444, 0o666)

	store, release, err := p.config().OpenStore()
	ok(err)
	defer release()
	ok(PrepareDatabase(t.Context(), store, p.config()), os.Chmod(p.file+"-wal", 0o666), os.Chmod(p.file+"-shm", 0o666))
	check(dir, 0o555, 0o777)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		check(p.file+suffix, 0o444, 0o666)
	}
}
