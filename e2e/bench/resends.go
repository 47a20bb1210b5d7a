package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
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

	var own, previous resendRates
	var baselines, peers, bulk series
	all, few := r.size(stormFailures), r.size(baselineFailures)
	due := func(rates *resendRates) func(*database) error {
		return r.onWorkload(ctx, all, func(db *database, w workload) (int, error) {
			return len(w.temporary()), r.timeOutcomes(ctx, db, w, rates)
		})
	}
	if err := r.repeat(ctx, due(&own), r.onPrevious(ctx, due(&previous)),
		r.onWorkload(ctx, all, func(db *database, w workload) (int, error) {
			return len(w.temporary()), peers.add(r.riverResends(ctx, db, w, producer))
		}), r.onWorkload(ctx, all, func(db *database, w workload) (int, error) {
			return w.failures - len(w.temporary()), bulk.add(r.timeBulk(ctx, db, w))
		}), r.onWorkload(ctx, few, func(db *database, w workload) (int, error) {
			return len(w.temporary()), baselines.add(r.baselineResends(ctx, db, w, producer))
		})); err != nil {
		return err
	}
	r.note("Resend baseline: one at a time, resends/s", median(baselines))
	r.note("Resend peer: River, resends/s", median(peers))
	for _, until := range []struct {
		name          string
		own, previous series
	}{{"Due resends", own.recorded, previous.recorded}, {"Due resends with their outcomes", own.concluded, previous.concluded}} {
		r.note(until.name+", resends/s", median(until.own))
		r.note(until.name+" ÷ baseline", median(until.own)/median(baselines))
		r.note(until.name+" ÷ peer", median(until.own)/median(peers))
		r.compare(until.name, "resends/s", until.own, until.previous)
	}
	r.note("Bulk resend, resends/s", median(bulk))
	r.note("Bulk resend ÷ due resends", median(bulk)/median(own.recorded))
	return nil
}

// onWorkload returns a step for repeat that takes a measure on a new topic. The measure says how many records that must have then.
func (r *rig) onWorkload(ctx context.Context, failures int, measure func(*database, workload) (int, error)) func(*database) error {
	return func(db *database) error {
		topic, err := r.newTopic(ctx, "orders")
		if err != nil {
			return err
		}
		records, err := measure(db, newWorkload(topic, failures))
		if err != nil {
			return err
		}
		return r.checkArrived(ctx, topic, records)
	}
}

// resendRates count until the last resend is recorded, and until its outcome is.
type resendRates struct{ recorded, concluded series }

// holdsOff is for the measures of speed, since holds let resends start slowly on purpose.
const holdsOff = "EHS_HOLD=false"

// timeOutcomes adds the time to store the outcomes to that of the resends. It leaves out the wait for the commits and their settle time.
func (r *rig) timeOutcomes(ctx context.Context, db *database, w workload, rates *resendRates) error {
	due := len(w.temporary())
	return r.onInstance(ctx, "resends", db, r.quietTopic, []string{holdsOff, "EHS_SETTLE_TIME=500ms"}, func(in *instance) error {
		sending, err := r.timeResends(ctx, in, db, w, due, dueNow)
		if err != nil {
			return err
		}
		return r.traced(ctx, in.name+"'s outcomes", func() error {
			cpu, consumed := r.meter(in), in.counter(ctx, `eh_resend_outcomes_total{outcome="consumed"}`)
			if err := r.commitAll(ctx, w.topic); err != nil {
				return err
			}
			if err := awaitEvery(ctx, 50*time.Millisecond, "the first outcome", func() (bool, error) {
				n, err := consumed()
				return n > 0, err
			}); err != nil {
				return err
			}
			tick := time.Now().Truncate(time.Second)
			err := awaitCount(ctx, "outcomes", due, consumed)
			concluding := time.Since(tick)
			r.logf("%s: %s outcomes a second; %s", in.name, number(rate(due, concluding)), cpu(due))
			return errors.Join(rates.recorded.add(rate(due, sending), nil), rates.concluded.add(rate(due, sending+concluding), err))
		})
	})
}

// commitAll puts every service's group at the end of the topic.
func (r *rig) commitAll(ctx context.Context, topic string) error {
	ends, err := r.admin.ListEndOffsets(ctx, topic)
	for _, c := range slices.CompactFunc(slices.Clone(causes), func(a, b cause) bool { return a.service == b.service }) {
		err = errors.Join(err, r.admin.CommitAllOffsets(ctx, c.service, ends.Offsets()))
	}
	return err
}

// measureOrder has the originals on their topic, since each batch searches that for newer records.
func measureOrder(ctx context.Context, r *rig) error {
	var rates series
	if err := r.repeat(ctx, r.onWorkload(ctx, r.size(stormFailures/2), func(db *database, w workload) (int, error) {
		if err := r.writeOriginals(ctx, &storm{workload: w}); err != nil {
			return 0, err
		}
		due, ordered := len(w.temporary()), "EHS_SERVICES=service=* ordered=true"
		return w.failures + due, rates.add(r.resendRate(ctx, "ordered", db, w, due, dueNow, holdsOff, ordered))
	})); err != nil {
		return err
	}
	r.note("Due resends of ordered services, resends/s", median(rates))
	return nil
}

func (r *rig) resendRate(
	ctx context.Context, label string, db *database, w workload, due int, setState setState, settings ...string,
) (perSecond float64, err error) {
	err = r.onInstance(ctx, label, db, r.quietTopic, settings, func(in *instance) error {
		took, err := r.timeResends(ctx, in, db, w, due, setState)
		perSecond = rate(due, took)
		return err
	})
	return perSecond, err
}

// timeResends returns the time from the first tick after a pause until the last resend is recorded.
func (r *rig) timeResends(
	ctx context.Context, in *instance, db *database, w workload, due int, setState setState,
) (took time.Duration, _ error) {
	resume, err := r.fillPaused(ctx, in, db, w, setState)
	if err != nil {
		return 0, err
	}
	err = r.traced(ctx, in.name, func() error {
		// The job ticks on the whole second, so the pause ends well between two ticks.
		const lead = 300 * time.Millisecond
		tick := time.Now().Add(lead).Truncate(time.Second).Add(time.Second)
		jobs.Sleep(ctx, time.Until(tick)-lead)
		cpu := r.meter(in)
		if err := resume(); err != nil {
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
		took = time.Since(start)
		r.logf("%s: %s a second; %s", in.name, number(rate(due, took)), cpu(due))
		return err
	})
	return took, err
}

// fillPaused stores a workload, whose resends wait until resume is called.
func (r *rig) fillPaused(ctx context.Context, in *instance, db *database, w workload, setState setState) (resume func() error, _ error) {
	var pause struct{ ID string }
	if err := in.awaitReady(ctx); err != nil {
		return nil, err
	}
	if err := in.api(ctx, http.MethodPost, "/pauses", `{"reason": "filling", "for": "1d"}`, &pause); err != nil {
		return nil, err
	}
	resume = func() error { return in.api(ctx, http.MethodDelete, "/pauses/"+pause.ID, "", nil) }
	return resume, errors.Join(db.fill(ctx, w, setState), r.vacuum(db))
}

// timeBulk resends the permanent failures. It counts from the request, which comes just before a tick, so it includes finding them.
func (r *rig) timeBulk(ctx context.Context, db *database, w workload) (perSecond float64, err error) {
	open := w.failures - len(w.temporary())
	err = r.onInstance(ctx, "bulk", db, r.quietTopic, nil, func(in *instance) error {
		if _, err := r.fillPaused(ctx, in, db, w, dueNow); err != nil {
			return err
		}
		return r.traced(ctx, in.name, func() error {
			const lead = 200 * time.Millisecond
			jobs.Sleep(ctx, time.Until(time.Now().Add(lead).Truncate(time.Second).Add(time.Second))-lead)
			start := time.Now()
			err := r.resendAllOpen(ctx, in, open, false)
			perSecond = rate(open, time.Since(start))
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
