// Package cli holds the commands of ehs that are clients of a running service's API.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
)

// Process is what a command needs of the program that runs it.
type Process struct {
	Getenv func(name string) string
	// Stdout gets the results, and Stderr the progress and the reason for an exit code.
	Stdout, Stderr io.Writer
}

type command struct {
	synopsis, summary string
	declare           func(*flags)
	run               func(*session, context.Context) error
}

func commands() map[string]command {
	return map[string]command{
		"problems": {"[FLAGS]", "Lists problems, the most urgent first.", (*flags).forProblems, (*session).listProblems},
		"errors":   {"[ID...] [FLAGS]", "Lists errors, the latest first.", (*flags).forErrors, (*session).listErrors},
		"show":     {"ID [FLAGS]", "Shows an error with its message, a problem or an operation.", (*flags).forShow, (*session).show},
		"resend":   {"[ID...] [FLAGS]", "Resends the unresolved errors that match.", (*flags).forResend, (*session).resend},
		"close":    {"[ID...] --reason TEXT [FLAGS]", "Closes the unresolved errors that match.", (*flags).forAction, (*session).close},
		"export":   {"[ID...] [FLAGS]", "Writes the errors that match, with their messages.", (*flags).forExport, (*session).export},
	}
}

// Handles reports whether the arguments start with one of this package's commands.
func Handles(args []string) bool {
	return len(args) > 0 && commands()[strings.ToLower(args[0])].run != nil
}

// session is one run of a command.
type session struct {
	Process
	*flags
	api *client
	// out keeps the first error of a write to Stdout, so that it is checked once, at the end.
	out *bufio.Writer
}

// Run runs a command that Handles accepts, and returns its exit code.
func Run(ctx context.Context, args []string, process Process) int {
	s := &session{Process: process, out: bufio.NewWriter(process.Stdout)}
	err := s.run(ctx, strings.ToLower(args[0]), args[1:])
	err = cmp.Or(s.out.Flush(), err)
	if err != nil {
		s.note("ehs: %v", err)
	}
	return exitCode(err)
}

func (s *session) run(ctx context.Context, name string, args []string) (err error) {
	c := commands()[name]
	s.flags = newFlags(args)
	c.declare(s.flags)
	if err := s.parse(); errors.Is(err, flag.ErrHelp) {
		_, err = fmt.Fprintf(s.out, "Usage: ehs %s %s\n\n%s\n\n%s\n%s\n%s", name, c.synopsis, c.summary, s.help(), signInHelp, exitHelp)
		return err
	} else if err != nil {
		return exitf(exitUsage, "%v; see ehs %s --help", err, name)
	}
	s.api, err = newClient(s.url, s.Getenv)
	if err != nil {
		return exitf(exitUsage, "%v", err)
	}
	defer s.api.http.CloseIdleConnections()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	return c.run(s, ctx)
}
