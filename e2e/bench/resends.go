package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
)

func measureResends(ctx context.Context, r *rig) error {
	// The references send with the service's own acks, idempotence and compression.
	config, err := kafkaconfig.Config{Brokers: []string{r.kafka.Addr}}.Sarama()
	if err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer([]string{r.kafka.Addr}, config)
	if err != nil {
		return err
	}
	defer func() { _ = producer.Close() }()

	var own, baselines, peers, ordered series
	type resender func(context.Context, *database, workload, sarama.SyncProducer) (float64, error)
	measure := func(rates *series, failures int, resend resender) func(*database) error {
		return func(db *database) error {
			topic, err := r.newTopic(ctx, "orders")
			if err != nil {
				return err
			}
			w := newWorkload(topic, r.size(failures))
			if err := rates.add(resend(ctx, db, w, producer)); err != nil {
				return err
			}
			if rates == &ordered {
				return r.checkArrived(ctx, topic, w.failures+len(w.temporary()))
			}
			return r.checkArrived(ctx, topic, len(w.temporary()))
		}
	}
	if err := r.repeat(ctx, measure(&own, stormFailures, r.dueResends), measure(&baselines, baselineFailures, r.baselineResends),
		measure(&peers, stormFailures, r.riverResends), measure(&ordered, stormFailures, r.orderedResends)); err != nil {
		return err
	}
	r.note("Resend baseline: one at a time, resends/s", median(baselines))
	r.note("Resend peer: River, resends/s", median(peers))
	r.note("Due resends with holds off, resends/s", median(own))
	r.note("Due resends ÷ baseline", median(own)/median(baselines))
	r.note("Due resends ÷ peer", median(own)/median(peers))
	r.note("Due resends of ordered services, resends/s", median(ordered))
	return nil
}

func (r *rig) dueResends(ctx context.Context, db *database, w workload, _ sarama.SyncProducer) (float64, error) {
	return r.timeResends(ctx, db, w)
}

// orderedResends has the originals on their topic, since each batch searches that for newer records.
func (r *rig) orderedResends(ctx context.Context, db *database, w workload, _ sarama.SyncProducer) (float64, error) {
	if err := r.writeOriginals(ctx, &storm{workload: w}); err != nil {
		return 0, err
	}
	return r.timeResends(ctx, db, w, "EHS_SERVICES=service=* ordered=true")
}

// timeResends returns the rate from the first tick after a pause until the last resend is recorded.
// Holds are off, since they let resends start slowly on purpose.
func (r *rig) timeResends(ctx context.Context, db *database, w workload, settings ...string) (perSecond float64, err error) {
	due := len(w.temporary())
	err = r.onInstance(ctx, "resends", db, r.quietTopic, append(settings, "EHS_HOLD=false"), func(in *instance) error {
		var pause struct{ ID string }
		if err := in.awaitReady(ctx); err != nil {
			return err
		}
		if err := in.api(ctx, http.MethodPost, "/pauses", `{"reason": "filling", "for": "1d"}`, &pause); err != nil {
			return err
		}
		if err := errors.Join(db.fill(ctx, w, dueNow), r.vacuum(db)); err != nil {
			return err
		}
		return r.traced(ctx, in.name, func() error {
			// The job ticks on the whole second, so the pause ends well between two ticks.
			const lead = 300 * time.Millisecond
			tick := time.Now().Add(lead).Truncate(time.Second).Add(time.Second)
			jobs.Sleep(ctx, time.Until(tick)-lead)
			if err := in.api(ctx, http.MethodDelete, "/pauses/"+pause.ID, "", nil); err != nil {
				return err
			}
			jobs.Sleep(ctx, time.Until(tick)-lead/10)
			start, sent := tick, in.counter(ctx, "eh_resends_total")
			if early, _ := sent(); early > 0 { // the last tick was still at work
				start = tick.Add(-lead)
			}
			if err := awaitCount(ctx, "resends", due, sent); err != nil {
				return err
			}
			err := db.awaitNone(ctx, 5*time.Millisecond, errorstate.TemporaryRetryPending)
			perSecond = rate(due, time.Since(start))
			r.logf("%s: %s a second", in.name, number(perSecond))
			return err
		})
	})
	return perSecond, err
}

func sendRecord(producer sarama.SyncProducer, record errorstate.Record) error {
	message := &sarama.ProducerMessage{
		Topic: record.Topic, Partition: record.Partition, Key: sarama.ByteEncoder(record.Key), Value: sarama.ByteEncoder(record.Value),
	}
	for _, h := range record.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
	}
	_, _, err := producer.SendMessage(message)
	return err
}
