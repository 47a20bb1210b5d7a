package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/e2e/servers"
)

// partitions is the number that each topic of the workload has.
const partitions = 6

const kafkaLibs = "../jvm/libs"

// The broker has the optimizing compiler and the collector of Kafka's own start script.
var brokerOptions = []string{"-Xms1g", "-Xmx1g", "-XX:-UseSerialGC", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=4"}

// rig is the servers, which all parts share, and the table that they fill.
type rig struct {
	plan
	table
	dir      string
	kafka    *servers.Kafka
	postgres *servers.Postgres
	// quietTopic is the error topic of an instance that is to take nothing in.
	quietTopic, deadLetterTopic string
	// client produces to the partition that a record names.
	client *kgo.Client
	admin  *kadm.Client

	names    atomic.Int32
	cleanups []func()
}

// start keeps all files in dir. Close the rig even after an error.
func (r *rig) start(ctx context.Context) (err error) {
	database := filepath.Join(r.dir, "postgres")
	if err := errors.Join(os.Chmod(r.dir, 0o711), os.Mkdir(database, 0o700)); err != nil {
		return err
	}
	settings := postgresSettings
	if r.statements > 0 {
		settings = append(settings, "shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track_planning=on")
	}
	var starts errgroup.Group
	starts.Go(func() error { return r.build(ctx) })
	starts.Go(func() (err error) {
		r.kafka, err = servers.StartKafka(kafkaLibs, r.dir, brokerOptions...)
		return err
	})
	starts.Go(func() (err error) {
		r.postgres, err = servers.StartPostgres(database, settings...)
		return err
	})
	err = starts.Wait()
	if r.kafka != nil {
		r.onClose(r.kafka.Stop)
	}
	if r.postgres != nil {
		r.onClose(r.postgres.Crash)
	}
	if err != nil {
		return err
	}
	r.client, err = r.newClient()
	if err != nil {
		return err
	}
	r.onClose(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	r.quietTopic, err = r.newTopic(ctx, "quiet")
	if err == nil {
		r.deadLetterTopic, err = r.newTopic(ctx, "dead")
	}
	return err
}

// repeat takes the measures in turn for each run, each on a new database.
func (r *rig) repeat(ctx context.Context, measures ...func(*database) error) error {
	for _, measure := range slices.Repeat(measures, r.runs) {
		if err := r.onDatabase(ctx, measure); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) onClose(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *rig) close() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
}

func (r *rig) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.kafka.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10 * time.Millisecond),
	}, options...)...)
}

// newName returns a name for a topic or a consumer group that no other has.
func (r *rig) newName(prefix string) string { return fmt.Sprint(prefix, "-", r.names.Add(1)) }

// newTopic returns the name of a new topic, once all its partitions answer.
func (r *rig) newTopic(ctx context.Context, prefix string) (string, error) {
	name := r.newName(prefix)
	if _, err := r.admin.CreateTopic(ctx, partitions, 1, map[string]*string{"max.message.bytes": new("2097152")}, name); err != nil {
		return "", err
	}
	return name, await(ctx, "topic "+name, func() (bool, error) {
		_, err := r.count(ctx, name)
		return err == nil, nil
	})
}

// count returns how many records were written to a topic.
func (r *rig) count(ctx context.Context, topic string) (records int, err error) {
	ends, err := r.admin.ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { records += int(end.Offset) })
	return records, errors.Join(err, ends.Error())
}
