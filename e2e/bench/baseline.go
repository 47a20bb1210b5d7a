package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/identity"
)

//go:embed baseline.sql
var baselineSchema string

// baselineIntake returns the rate of storing one report at a time. It is spared Kafka, decoding and an ORM.
func baselineIntake(ctx context.Context, db *database, w workload) (float64, error) {
	if _, err := db.sql.Exec(ctx, baselineSchema); err != nil {
		return 0, err
	}
	reports := make([]failure.MessageProcessingFailedEvent, w.failures)
	for i := range reports {
		reports[i] = w.report(i)
	}
	start := time.Now()
	for _, report := range reports {
		if err := storeOne(ctx, db, report); err != nil {
			return 0, err
		}
	}
	took := time.Since(start)
	var stored int
	if err := db.sql.QueryRow(ctx, "SELECT count(*) FROM error").Scan(&stored); err != nil || stored != w.failures {
		return 0, errors.Join(err, fmt.Errorf("the baseline has stored %d of %d errors", stored, w.failures))
	}
	return rate(stored, took), nil
}

// storeOne takes three transactions, as jEAP does.
func storeOne(ctx context.Context, db *database, report failure.MessageProcessingFailedEvent) error {
	var duplicate bool
	if err := pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM error WHERE idempotence_id = $1)", report.ID).Scan(&duplicate)
	}); err != nil || duplicate {
		return err
	}
	var event uuid.UUID
	if err := pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error {
		o := report.Original
		return tx.QueryRow(ctx, `INSERT INTO causing_event VALUES (gen_random_uuid(), $1, $1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (message_id) DO UPDATE
			SET message_topic = $4, message_partition = $5, message_offset = $6, message_key = $7, message_payload = $8
			RETURNING id`, o.ID, o.Type, o.Timestamp, o.Topic, o.Partition, o.Offset, o.Key, o.Value).Scan(&event)
	}); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error { return insertError(ctx, tx, event, report) })
}

func insertError(ctx context.Context, tx pgx.Tx, event uuid.UUID, report failure.MessageProcessingFailedEvent) error {
	const maxRetries = 15
	o, f := report.Original, report.Failure
	var attempts int
	if err := tx.QueryRow(ctx, "SELECT count(*) FROM error WHERE causing_event_id = $1", event).Scan(&attempts); err != nil {
		return err
	}
	state := errorstate.Permanent
	if f.Temporality == errorstate.TemporalityTemporary && attempts < maxRetries {
		state = errorstate.TemporaryRetryPending
	}
	traceparent, _ := o.Header("traceparent")
	_, err := tx.Exec(ctx, "INSERT INTO error VALUES (gen_random_uuid(), $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now(), NULL, 0)",
		event, state, report.ID, f.Service, f.Code, f.Temporality, f.Message, f.StackTrace, f.TraceID, traceparent)
	return err
}

// dueResend is a row of the baseline's query for due resends.
type dueResend struct {
	Schedule, Error             uuid.UUID
	Service, Traceparent, Topic string
	Partition                   int32
	Key, Value                  []byte
}

// baselineResends returns the rate of resends that each take a synchronous send and a transaction. As in jEAP, 20 are read at once.
func (r *rig) baselineResends(ctx context.Context, db *database, w workload, producer sarama.SyncProducer) (float64, error) {
	if _, err := baselineIntake(ctx, db, w); err != nil {
		return 0, err
	}
	_, err := db.sql.Exec(ctx,
		"INSERT INTO scheduled_resend SELECT gen_random_uuid(), id, created, NULL, false, 0 FROM error WHERE state = $1",
		errorstate.TemporaryRetryPending)
	if err := errors.Join(err, r.vacuum(db)); err != nil {
		return 0, err
	}
	for start, sent := time.Now(), 0; ; {
		rows, _ := db.sql.Query(ctx,
			`SELECT s.id, e.id, service, traceparent, message_topic, message_partition, message_key, message_payload
			FROM scheduled_resend s JOIN error e ON e.id = error_id JOIN causing_event c ON c.id = causing_event_id
			WHERE resent_at IS NULL AND NOT cancelled AND resend_at <= now() ORDER BY resend_at LIMIT 20`)
		chunk, err := pgx.CollectRows(rows, pgx.RowToStructByPos[dueResend])
		if err != nil || len(chunk) == 0 {
			return rate(sent, time.Since(start)), err
		}
		for _, due := range chunk {
			if err := resendOne(ctx, db, producer, due); err != nil {
				return 0, err
			}
		}
		sent += len(chunk)
	}
}

func resendOne(ctx context.Context, db *database, producer sarama.SyncProducer, due dueResend) error {
	mark := identity.ResendMark{ID: due.Error.String(), TargetService: due.Service, Sender: "baseline"}
	if err := sendRecord(producer, mark.Add(errorstate.Record{
		Topic: due.Topic, Partition: due.Partition, Key: due.Key, Value: due.Value,
		Headers: []errorstate.Header{{Key: "traceparent", Value: []byte(due.Traceparent)}},
	})); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db.sql, func(tx pgx.Tx) error {
		_, errError := tx.Exec(ctx, "UPDATE error SET state = $2, modified = now(), version = version + 1 WHERE id = $1", due.Error,
			errorstate.TemporaryRetried)
		_, errSchedule := tx.Exec(ctx, "UPDATE scheduled_resend SET resent_at = now(), version = version + 1 WHERE id = $1", due.Schedule)
		return errors.Join(errError, errSchedule)
	})
}
