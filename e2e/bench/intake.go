package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	stormFailures    = 120_000
	baselineFailures = 3_000
)

// measureIntake takes each measure once in every run, so that a slow period of the machine affects all of them.
func measureIntake(ctx context.Context, r *rig) error {
	failures := r.size(stormFailures)
	native, errNative := r.newStorm(ctx, failures, payloadBytes, (*rig).writeNative)
	jeap, errJEAP := r.newStorm(ctx, failures, payloadBytes, (*rig).writeJEAP)
	spring, errSpring := r.newStorm(ctx, failures, payloadBytes, (*rig).writeSpring)
	if err := errors.Join(errNative, errJEAP, errSpring); err != nil {
		return err
	}
	var natives, jeaps, springs, previousNatives, previousJEAPs, limits, baselines, disks series
	var stored dump
	if err := r.repeat(ctx, func(db *database) error {
		return natives.add(r.timeIntake(ctx, "intake-native", db, native, func(*instance) (err error) {
			if err := errors.Join(db.awaitTasks(ctx), disks.add(db.diskBytes(ctx))); err != nil {
				return err
			}
			stored, err = db.dump(ctx)
			return err
		}))
	}, r.onPrevious(ctx, func(db *database) error {
		return previousNatives.add(r.timeIntake(ctx, "intake-native", db, native, nil))
	}), func(db *database) error {
		took, err := db.restore(ctx, stored)
		return limits.add(rate(failures, took), err)
	}, func(db *database) error {
		return baselines.add(baselineIntake(ctx, db, newWorkload("orders", r.size(baselineFailures))))
	}, func(db *database) error {
		return errors.Join(jeaps.add(r.timeIntake(ctx, "intake-jeap", db, jeap, nil)), db.checkOriginalsRead(ctx))
	}, r.onPrevious(ctx, func(db *database) error {
		return errors.Join(previousJEAPs.add(r.timeIntake(ctx, "intake-jeap", db, jeap, nil)), db.checkOriginalsRead(ctx))
	}), func(db *database) error {
		return errors.Join(springs.add(r.timeIntake(ctx, "intake-spring", db, spring, nil)), db.checkOriginalsRead(ctx))
	}); err != nil {
		return err
	}

	limit, baseline := median(limits), median(baselines)
	r.note("Intake limit: `COPY` on one connection, errors/s", limit)
	r.note("Intake baseline: one at a time, errors/s", baseline)
	for _, format := range []struct {
		name            string
		rates, previous series
	}{{"native", natives, previousNatives}, {"jEAP", jeaps, previousJEAPs}, {"Spring", springs, nil}} {
		name, perSecond := "Intake, "+format.name, median(format.rates)
		r.note(name+", errors/s", perSecond)
		r.note(name+" ÷ limit", perSecond/limit)
		r.note(name+" ÷ baseline", perSecond/baseline)
		r.compare(name, "errors/s", format.rates, format.previous)
	}
	r.note("Disk per failure beyond its payload, bytes", median(disks)/float64(failures)-payloadBytes)
	return nil
}

// checkOriginalsRead fails if intake has saved itself the work and kept a copy, which it notes in a warning.
func (db *database) checkOriginalsRead(ctx context.Context) error {
	var warning string
	err := db.sql.QueryRow(ctx, "SELECT COALESCE(min(encode(warnings, 'escape')), '') FROM ehs_errors").Scan(&warning)
	if warning != "" {
		return fmt.Errorf("an error has warnings: %q", warning)
	}
	return err
}

// dump is the rows of each table, in COPY's binary format.
type dump map[string][]byte

func (db *database) dump(ctx context.Context) (dump, error) {
	tables, err := db.tables(ctx)
	if err != nil {
		return nil, err
	}
	rows := dump{}
	return rows, pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error {
		for _, table := range tables {
			var out bytes.Buffer
			if _, err := tx.Conn().PgConn().CopyTo(ctx, &out, "COPY "+table+" TO STDOUT (FORMAT binary)"); err != nil {
				return err
			}
			rows[table] = out.Bytes()
		}
		return nil
	})
}

// restore times one transaction that copies all rows in.
func (db *database) restore(ctx context.Context, rows dump) (time.Duration, error) {
	for table := range rows { // what triggers would write, and what the migration has, is among the rows
		if _, err := db.sql.Exec(ctx, "ALTER TABLE "+table+" DISABLE TRIGGER USER; DELETE FROM "+table); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error {
		for table, content := range rows {
			if _, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(content),
				"COPY "+table+" FROM STDIN (FORMAT binary)"); err != nil {
				return err
			}
		}
		return nil
	})
	return time.Since(start), err
}
