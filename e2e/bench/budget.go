package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
)

// load is work that an instance's memory budget has to bound.
type load struct {
	name string
	// topics are the error topics. An instance without any works on what the load before it has stored.
	topics string
	run    func(*instance) error
}

// measureMany has many of everything at once.
func measureMany(ctx context.Context, r *rig) error {
	topics, letters, exports, searches := r.size(50), r.size(120_000), r.size(101), r.size(30)
	w := newWorkload("orders", letters)
	w.payload = 4500 // with the stack trace, 9 kB
	pattern, err := r.writeEach(ctx, w, topics, kgo.SnappyCompression(), func(*failedEvent) {})
	if err != nil {
		return err
	}
	return r.measureLoads(ctx,
		load{fmt.Sprintf("%s reports of 9 kB on %d topics", count(letters), topics), pattern, storing(ctx, letters)},
		load{fmt.Sprint(exports, " exports that are not read"), "", func(in *instance) error {
			for range exports {
				conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", in.addr)
				if err != nil {
					return err
				}
				defer func() { _ = conn.Close() }()
				_, _ = fmt.Fprint(conn, "GET /api/v1/export HTTP/1.1\r\nHost: "+in.addr+"\r\n\r\n")
			}
			jobs.Sleep(ctx, time.Duration(exports)*100*time.Millisecond)
			return in.api(ctx, http.MethodGet, "/errors", "", nil)
		}},
		load{fmt.Sprint(searches, " payload searches"), "", func(in *instance) error {
			var all sync.WaitGroup
			errs := make([]error, searches)
			for i := range errs {
				all.Go(func() { errs[i] = in.api(ctx, http.MethodGet, "/errors?payload=nowhere", "", nil) })
			}
			all.Wait()
			errs = slices.DeleteFunc(errs, func(err error) bool { return strings.Contains(fmt.Sprint(err), "EHS_MEMORY_BUDGET") })
			r.logf("%s: %d of %d searches were served", in.name, len(errs), searches)
			return errors.Join(errs...)
		}})
}

// measureHuge has reports that are small only while they are compressed, and names that never repeat.
func measureHuge(ctx context.Context, r *rig) error {
	texts, mebibytes, names := r.size(2000), r.size(200), r.size(5000)
	words := func(bytes int) string { return strings.Repeat("many words", bytes/10) }
	long, errLong := r.writeEach(ctx, newWorkload("orders", texts), 1, kgo.ZstdCompression(), func(e *failedEvent) {
		e.Failure.Message, e.Failure.Description = words(260_000), words(260_000)
	})
	batch, errBatch := r.writeEach(ctx, newWorkload("bulky", mebibytes), 1, kgo.GzipCompression(), func(e *failedEvent) {
		e.Original.Value, e.Original.Partition = make([]byte, 1<<20), 0
	})
	record, errRecord := r.writeEach(ctx, newWorkload("giant", 1), 1, kgo.GzipCompression(), func(e *failedEvent) {
		e.Original.Value = make([]byte, mebibytes<<20)
	})
	named, errNamed := r.writeEach(ctx, newWorkload("named", names), 1, kgo.SnappyCompression(), func(e *failedEvent) {
		e.Failure.Service, e.Failure.Temporality = "anonymous."+e.ID, errorstate.TemporalityPermanent
	})
	if err := errors.Join(errLong, errBatch, errRecord, errNamed); err != nil {
		return err
	}
	return r.measureLoads(ctx,
		load{count(texts) + " reports with 520 kB of text", long, storing(ctx, texts)},
		load{"a list and a bulk close of those", "", func(in *instance) error {
			var op struct{ ID, State string }
			if err := errors.Join(in.api(ctx, http.MethodGet, "/errors?limit=500", "", nil),
				in.api(ctx, http.MethodPost, "/operations?state=unresolved", `{"action": "close", "reason": "long"}`, &op)); err != nil {
				return err
			}
			return await(ctx, "the operation", func() (bool, error) {
				err := in.api(ctx, http.MethodGet, "/operations/"+op.ID, "", &op)
				return op.State == string(errorstate.OperationFinished), err
			})
		}},
		load{fmt.Sprintf("a gzip batch of %d records of 1 MiB", mebibytes), batch, storingOrStalling(ctx, mebibytes)},
		load{fmt.Sprintf("a gzip record of %d MiB", mebibytes), record, storingOrStalling(ctx, 1)},
		load{"reports of " + count(names) + " services", named, func(in *instance) error {
			errStore := storing(ctx, names)(in)
			metrics, err := in.request(ctx, http.MethodGet, "/metrics", "")
			r.logf("%s: %d series", in.name, strings.Count(string(metrics), "\neh_"))
			return errors.Join(errStore, err)
		}})
}

func storing(ctx context.Context, reports int) func(*instance) error {
	return func(in *instance) error {
		return awaitCount(ctx, "stored errors", reports, in.counter(ctx, "eh_created_"))
	}
}

func storingOrStalling(ctx context.Context, reports int) func(*instance) error {
	return func(in *instance) error {
		return in.await(ctx, "intake", func() bool {
			stored, _ := in.counter(ctx, "eh_created_")()
			output := in.process.Output()
			return stored == reports || strings.Contains(output, "decompressed to more than") ||
				strings.Contains(output, "dead letter topic")
		})
	}
}

// measureLoads gives each load a new instance, and all of them one database.
func (r *rig) measureLoads(ctx context.Context, loads ...load) error {
	measure := func(db *database) error {
		for _, l := range loads {
			settings := []string{"EHS_BACKLOG_UNTIL=2000-01-01", "EHS_RESEND_DELAY=1h"}
			if db.previous { // as in a main of one's own, which had no limit
				l.name, settings = l.name+", with "+previousRelease, append(settings, "EHS_MAX_DECOMPRESSED_MIB=2047")
			}
			if err := r.onInstance(ctx, "load", db, cmp.Or(l.topics, r.quietTopic), settings, func(in *instance) error {
				if err := in.awaitReady(ctx); err != nil {
					return err
				}
				start := time.Now()
				errLoad := l.run(in)
				peak, err := in.peakMB()
				r.logf("%s: %s took %.1f s", in.name, l.name, time.Since(start).Seconds())
				r.note("Peak memory, "+l.name+", MB", peak)
				return errors.Join(errLoad, err)
			}); err != nil {
				return err
			}
		}
		return nil
	}
	return errors.Join(r.onDatabase(ctx, measure), r.onDatabase(ctx, r.onPrevious(ctx, measure)))
}

// writeEach spreads changed reports over new topics, and returns their pattern. With gzip, each partition gets one batch.
func (r *rig) writeEach(
	ctx context.Context, w workload, topics int, codec kgo.CompressionCodec, change func(*failedEvent),
) (string, error) {
	prefix, names := r.newName("dlt")+"-of", make([]string, topics)
	limit := int32(1 << 20)
	if codec == kgo.GzipCompression() {
		limit = 512 << 20
	}
	client, err := r.newClient(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(limit), kgo.BrokerMaxWriteBytes(1<<30),
		kgo.ProducerLinger(time.Minute))
	if err != nil {
		return "", err
	}
	defer client.Close()
	for i := range names {
		if names[i], err = r.newTopic(ctx, prefix); err != nil {
			return "", err
		}
	}
	written := kgo.AbortingFirstErrPromise(client)
	for i := range w.failures {
		report := w.report(i)
		change(&report)
		for form := range report.Records(names[i*topics/w.failures]) {
			record := &kgo.Record{Topic: form.Topic, Partition: report.Original.Partition, Key: form.Key, Value: form.Value}
			for _, h := range form.Headers {
				record.Headers = append(record.Headers, kgo.RecordHeader(h))
			}
			client.Produce(ctx, record, written.Promise())
			break
		}
	}
	return prefix + "-*", errors.Join(client.Flush(ctx), written.Err())
}
