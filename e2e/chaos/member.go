package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ehs/ehs/e2e/servers"
)

// member is an instance or a service, through all its restarts.
type member struct {
	// log is the path of its output.
	log       string
	args, env []string
	process   *servers.Process
	// addr and database are set only for an instance.
	addr     string
	database *servers.Proxy
}

func (m *member) start() (err error) {
	command := exec.Command(m.args[0], m.args[1:]...)
	command.Env = append([]string{}, m.env...) // nil would pass on this process's
	m.process, err = servers.Start(command, m.log, func() error { return nil })
	return err
}

// stop fails if the process had ended by itself, or does not end when it is asked to.
func (m *member) stop(signal syscall.Signal) error {
	process := m.process
	if process.Exited() {
		return fmt.Errorf("a process has ended by itself, with %s; see %s", process.State(), filepath.Base(m.log))
	}
	overdue := time.AfterFunc(time.Minute, func() { process.Signal(syscall.SIGQUIT) }) // which logs its goroutines
	process.Stop(signal)
	if !overdue.Stop() {
		return fmt.Errorf("a process has outlived SIGTERM by a minute; see %s", filepath.Base(m.log))
	}
	return nil
}

// restart leaves the process down for a while.
func (m *member) restart(signal syscall.Signal, down func()) error {
	if err := m.stop(signal); err != nil {
		return err
	}
	down()
	return m.start()
}
