// Command chaos sends numbered messages through business services and three instances while it
// injects faults, and then has package check look for what was lost. docs/faults.md describes it.
// Run it in this folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	p := plan{logf: log.Printf}
	flag.Uint64Var(&p.seed, "seed", 1, "decides the messages and the faults")
	flag.IntVar(&p.failures, "failures", 1_000_000, "how many messages fail")
	flag.IntVar(&p.faults, "faults", 10*len(kinds), fmt.Sprintf("how many faults to inject; each %d have every kind", len(kinds)))
	flag.DurationVar(&p.gap, "gap", 4*time.Second, "the least time from one fault to the next")
	flag.Parse()
	if flag.NArg() > 0 || p.failures < 1 || p.faults < 0 || p.gap <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := runPlan(p); err != nil {
		log.Fatal(err)
	}
}

func runPlan(p plan) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "ehs-chaos")
	if err != nil {
		return err
	}
	defer func() {
		if err == nil || ctx.Err() != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		} else {
			err = fmt.Errorf("%w\nThe logs, journals and data are kept in %s", err, dir)
		}
	}()
	p.logf("seed %d, in %s", p.seed, dir)
	start := time.Now()
	r, err := startRig(ctx, dir)
	defer r.close()
	if err != nil {
		return err
	}
	s, err := r.newSystem(ctx, "shop", "ehs", large)
	if err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	verdict, err := s.run(ctx, p)
	if err != nil {
		return err
	}
	fmt.Printf("Seed %d, %s\n%s\n", p.seed, time.Since(start).Round(time.Second), verdict)
	if len(verdict.Violations) > 0 {
		return errors.New("a guarantee was broken")
	}
	return nil
}
