package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// ArtemisPassword is that of the users admin, who may do anything, and reader, who may only consume.
const ArtemisPassword = "jms-s3cr3t"

// Artemis is one Apache Artemis broker.
type Artemis struct {
	// Addr takes AMQP and the core protocol. TLSAddr has the certificate in CAFile.
	Addr, TLSAddr, CAFile string

	classPath, dir string
	prefixes       []string
	process        *Process
}

// StartArtemis starts the broker that is built in home, with its files in dir.
// The addresses that start with a prefix and a dot get the error queue <prefix>.dead.
func StartArtemis(home, dir string, prefixes ...string) (*Artemis, error) {
	if _, err := os.Stat(home + "/classes"); err != nil {
		return nil, fmt.Errorf(`run "make e2e", which fetches Artemis: %w`, err)
	}
	addrs, errAddrs := FreeAddrs(2)
	certificate, err := WriteCertificate(filepath.Join(dir, "server.pem"), "artemis")
	if err := errors.Join(errAddrs, err, os.WriteFile(filepath.Join(dir, "ca.pem"), certificate, 0o600)); err != nil {
		return nil, err
	}
	a := &Artemis{
		Addr: addrs[0], TLSAddr: addrs[1], CAFile: filepath.Join(dir, "ca.pem"),
		classPath: home + "/classes:" + home + "/libs/*", dir: dir, prefixes: prefixes,
	}
	return a, a.Start()
}

// Start starts the broker again after Kill.
func (a *Artemis) Start() (err error) {
	log := filepath.Join(a.dir, "artemis.log")
	_ = os.Remove(log)
	a.process, err = Start(a.java("Broker", a.dir, a.Addr, a.TLSAddr, strings.Join(a.prefixes, ",")), log, func() error {
		if output, _ := os.ReadFile(log); !strings.Contains(string(output), "ready\n") {
			return errors.New("it is not ready")
		}
		return nil
	})
	return err
}

// Kill ends the broker at once.
func (a *Artemis) Kill() {
	if a != nil {
		a.process.Stop(syscall.SIGKILL)
	}
}

// Client returns the command for Artemis' own JMS client, which prefetches so many bytes.
func (a *Artemis) Client(prefetch int) *exec.Cmd {
	return a.java("Client", a.Addr, fmt.Sprint(prefetch))
}

func (a *Artemis) java(args ...string) *exec.Cmd {
	options := []string{"-Xmx1g", "-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	return Java(a.classPath, append(options, args...)...)
}
