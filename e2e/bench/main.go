// Command bench measures the service and package consumer on real Kafka and PostgreSQL, beside
// references from the same run, and prints a Markdown table. Run it in this folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// part is a set of measures that -only can choose.
type part struct {
	name    string
	measure func(context.Context, *rig) error
}

var parts = []part{
	{"intake", measureIntake},
	{"resends", measureResends},
	{"order", measureOrder},
	{"problems", measureProblems},
	{"fairness", measureFairness},
	{"scale", measureScale},
	{"upgrade", measureUpgrade},
	{"overview", measureOverview},
	{"memory", measureMemory},
	{"large", measureLarge},
	{"repair", measureRepair},
	{"many", measureMany},
	{"huge", measureHuge},
	{"consumer", measureConsumer},
}

// plan is what the flags say.
type plan struct {
	parts  []part
	runs   int
	factor float64
	// previous is the program of the release to compare with, if any.
	previous string
	// settings are added to every instance's environment.
	settings []string
	// profiles is the folder for them, statements how many to list, and linger how long to keep the largest database.
	profiles   string
	statements int
	linger     time.Duration
	// logf takes progress, which stays out of the table.
	logf func(format string, args ...any)
}

// size scales a number of records.
func (p plan) size(full int) int { return max(1, int(float64(full)*p.factor)) }

func main() {
	p := plan{parts: parts, logf: log.Printf}
	flag.Func("only", "the `parts` to run, with commas: "+strings.Join(partNames(), ", "), func(list string) (err error) {
		p.parts, err = choose(strings.Split(list, ","))
		return err
	})
	flag.IntVar(&p.runs, "runs", 3, "how many runs a median is taken of")
	flag.Float64Var(&p.factor, "size", 1, "multiplies every number of records")
	flag.StringVar(&p.previous, "previous", "", "compare with this `program`, which is cmd/ehs of "+previousRelease)
	flag.Func("set", "`NAME=value` for the instances' environment; can be repeated", func(setting string) error {
		p.settings = append(p.settings, setting)
		return nil
	})
	flag.StringVar(&p.profiles, "profiles", "",
		"write each instance's CPU and heap profile, and the failing consumers' CPU profile, to this `folder`")
	flag.IntVar(&p.statements, "statements", 0, "after each measure, log this many of PostgreSQL's costliest statements")
	flag.DurationVar(&p.linger, "linger", 0, "keep the largest database of part scale for this long, to look at query plans")
	flag.Parse()
	if flag.NArg() > 0 || p.runs < 1 || p.factor <= 0 || p.statements < 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, p, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func partNames() (names []string) {
	for _, part := range parts {
		names = append(names, part.name)
	}
	return names
}

func choose(names []string) (chosen []part, err error) {
	for _, name := range names {
		i := slices.Index(partNames(), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("there is no part %q", name)
		}
		chosen = append(chosen, parts[i])
	}
	return chosen, nil
}

// run fails if a measure could not be taken.
func run(ctx context.Context, p plan, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "ehs-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r := &rig{plan: p, table: table{out}, dir: dir}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	if err := r.describe(ctx); err != nil {
		return err
	}
	r.heading()
	for _, part := range p.parts {
		if err := part.measure(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}
