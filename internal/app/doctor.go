package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/internal/text"
)

const (
	// doctorTime bounds all checks together, and checkTime those of one server, topic or group.
	doctorTime, checkTime = 50 * time.Second, 15 * time.Second
	// checksAtOnce bounds the connections to one cluster.
	checksAtOnce = 8
)

// Doctor implements ehs.Doctor.
func Doctor(ctx context.Context, out io.Writer, c *Config) error {
	p := printer{out: out, counts: map[verdict]int{}}
	p.print(c.examineSettings())
	if p.counts[failed] > 0 {
		return errors.Join(p.err, errors.New("the settings are not valid, so nothing else was checked"))
	}
	var results []<-chan findings
	for _, examine := range []func(context.Context) findings{
		c.examineDatabase, c.examineKafka, c.examineJMS, c.examineRegistries, c.examineIssuers, c.examineTasks,
	} {
		results = append(results, startExam(ctx, examine))
	}
	for _, result := range results {
		select {
		case found := <-result:
			if ctx.Err() == nil { // otherwise its faults are only the interruption
				p.print(found)
			}
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("the checks were interrupted: %w", err)
	}
	return p.finish()
}

// startExam gives a result soon after doctorTime at the latest, even if a Store or a hook of the user's ignores its context.
func startExam(ctx context.Context, examine func(context.Context) findings) <-chan findings {
	result := make(chan findings, 2)
	overdue := time.AfterFunc(doctorTime+5*time.Second, func() {
		result <- findings{{failed, "doctor", "A check did not end. Look for a Store, decoder or hook that ignores its context."}}
	})
	go func() {
		defer overdue.Stop()
		ctx, cancel := context.WithTimeout(ctx, doctorTime)
		defer cancel()
		result <- examine(ctx)
	}()
	return result
}

func (c *Config) examineSettings() (f findings) {
	if err := c.Validate(); err != nil {
		for line := range strings.Lines(err.Error()) {
			f.add(failed, "settings", "%s", line)
		}
	} else {
		f.add(passed, "settings", "They are valid.")
	}
	for _, warning := range c.Warnings {
		f.add(warned, "settings", "%s", warning)
	}
	return f
}

// verdict is the first word of a line. A warning is something that the service can work with.
type verdict string

const (
	passed verdict = "ok"
	warned verdict = "warn"
	failed verdict = "FAIL"
)

type finding struct {
	verdict       verdict
	subject, text string
}

type findings []finding

func (f *findings) add(v verdict, subject, format string, args ...any) {
	*f = append(*f, finding{v, subject, fmt.Sprintf(format, args...)})
}

// conclude says what is good if there is no error, and else gives the advice.
func (f *findings) conclude(subject string, err error, good, advice string) {
	if err == nil {
		f.add(passed, subject, "%s", good)
	} else {
		f.add(failed, subject, "%s (%s)", advice, brief(err))
	}
}

// brief shortens an error, which may quote a whole page. Secrets go first, since a cut could keep them from being found.
func brief(err error) string { return text.Cut(text.HideSecrets(err.Error()), 400) }

// examineEach runs a check on the items side by side, each within checkTime, and returns the findings in the items' order.
func examineEach[T any](ctx context.Context, items []T, examine func(context.Context, T) findings) (all findings) {
	results := make([]findings, len(items))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, item := range items {
		checks.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, checkTime)
			defer cancel()
			results[i] = examine(ctx, item)
			return nil
		})
	}
	_ = checks.Wait()
	return slices.Concat(results...)
}

type printer struct {
	out    io.Writer
	counts map[verdict]int
	err    error
}

// print keeps each finding on one line, since its text may come from a server or a record.
func (p *printer) print(all findings) {
	for _, f := range all {
		words := strings.FieldsFunc(text.HideSecrets(f.subject+": "+f.text), func(r rune) bool { return r == ' ' || unicode.IsControl(r) })
		_, err := fmt.Fprintf(p.out, "%-4s  %s\n", f.verdict, text.Clean(strings.Join(words, " ")))
		p.counts[f.verdict]++
		p.err = cmp.Or(p.err, err)
	}
}

func (p *printer) finish() error {
	summary := fmt.Sprintf("%d ok, %d with a warning, %d failed", p.counts[passed], p.counts[warned], p.counts[failed])
	if p.counts[failed] > 0 {
		return errors.Join(p.err, errors.New("the set-up has faults: "+summary))
	}
	_, err := fmt.Fprintf(p.out, "No faults: %s.\n", summary)
	return cmp.Or(p.err, err)
}
