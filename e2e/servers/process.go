// Package servers starts real servers as child processes on loopback.
package servers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ehs/ehs/internal/jobs"
)

// Process is a child that dies with this process at the latest.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs the command with its output appended to a log file, and waits until ready returns nil.
func Start(cmd *exec.Cmd, log string, ready func() error) (*Process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Close() }()
	cmd.Stdout, cmd.Stderr = out, out
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, log, make(chan struct{})}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	go func() {
		_ = cmd.Wait()
		close(p.exited)
		cancel()
	}()
	for err = ready(); err != nil; err = ready() {
		if !jobs.Sleep(ctx, 50*time.Millisecond) {
			p.Stop(syscall.SIGKILL)
			output := p.Output()
			return nil, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, output[max(0, len(output)-4000):])
		}
	}
	return p, nil
}

// Signal sends a signal.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// State says how a process that has exited did so.
func (p *Process) State() string { return p.cmd.ProcessState.String() }

// Stop sends a signal, waits for the process to end, and returns its exit code. A process that never started has none.
func (p *Process) Stop(signal syscall.Signal) int {
	if p == nil {
		return -1
	}
	p.Signal(signal)
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the process has printed.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

// FreeAddrs returns n loopback addresses that nothing listens on. Their ports are below those that
// the kernel gives to clients, one of which could otherwise take a server's while that is down.
func FreeAddrs(n int) (addrs []string, err error) {
	for tries := 0; len(addrs) < n; tries++ {
		if tries > n+1000 {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		port := 10_000 + rand.IntN(22_000)
		if err = reserve(port); err != nil {
			continue
		}
		var listener net.Listener
		listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			addrs = append(addrs, listener.Addr().String())
			_ = listener.Close()
		}
	}
	return addrs, nil
}

// reserve binds the UDP port of that number until this process ends.
// So FreeAddrs never hands a port out twice, even in test processes that run side by side.
func reserve(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err = syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		_ = syscall.Close(socket)
	}
	return err
}

// Build compiles a program of the module in dir. The arguments are any flags, and the package.
// It leaves out the debug information, which takes much of the linker's time.
func Build(ctx context.Context, dir, program string, args ...string) error {
	build := exec.CommandContext(ctx, "go", append([]string{"build", "-ldflags=-s", "-o", program}, args...)...)
	build.Dir, build.Env = dir, append(os.Environ(), "GOGC=400")
	return run(build)
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err), errors.New(string(output)))
	}
	return nil
}
