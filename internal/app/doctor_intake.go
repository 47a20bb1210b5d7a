package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/identity"
)

const (
	// shortRetention would not outlast an outage over a weekend.
	shortRetention = 72 * time.Hour
	// An error topic's formats are told from the latest sampleRecords of up to samplePartitions that have records.
	sampleRecords, samplePartitions = 20, 10
	// comparedTopics bounds the error topics whose size limit is compared with the dead letter topic's, since each takes a client.
	comparedTopics = 20
)

// examineIntake checks what reading the error topics needs.
func (e *clusterExam) examineIntake(ctx context.Context) findings {
	found := e.askEach(ctx, []string{e.config.ServiceName}, func(ctx context.Context, client *kafka.Cluster, group string) (f findings) {
		rights, err := client.GroupRights(ctx, group)
		f.checkRights("consumer group "+group, rights, err, need{kafka.Read, "read the error topics", failed})
		return f
	})
	topics, patterns := e.expand(ctx, "EHS_ERROR_TOPICS", e.cluster.ErrorTopics, failed)
	found = slices.Concat(found, patterns, e.askEach(ctx, topics, e.examineErrorTopic))
	if e.cluster != &e.config.Cluster || e.config.ObserveOnly {
		return found
	}
	return append(found, e.askEach(ctx, []string{e.config.DeadLetterTopic}, func(ctx context.Context, c *kafka.Cluster, t string) findings {
		return examineDeadLetterTopic(ctx, c, t, topics)
	})...)
}

func (e *clusterExam) examineErrorTopic(ctx context.Context, client *kafka.Cluster, topic string) (f findings) {
	subject := "error topic " + topic
	needs := []need{{kafka.Read, "take in its reports", failed}, {kafka.DescribeConfigs, "check its retention", warned}}
	if !e.config.ObserveOnly {
		needs = append(needs, need{kafka.Write, "reactivate dead letters", warned})
	}
	rights, err := client.TopicRights(ctx, topic)
	if errors.Is(err, broker.ErrNoTopic) {
		return findings{{failed, subject, "It does not exist. Create it, or correct EHS_ERROR_TOPICS."}}
	}
	f.checkRights(subject, rights, err, needs...)
	if err == nil && !rights.Lack(kafka.DescribeConfigs) {
		f.checkRetention(ctx, client, subject, topic)
	}
	if err == nil && !rights.Lack(kafka.Read) {
		f = append(f, e.examineFormats(ctx, client, subject, topic)...)
	}
	return f
}

func examineDeadLetterTopic(ctx context.Context, client *kafka.Cluster, topic string, errorTopics []string) (f findings) {
	subject := "dead letter topic " + topic
	rights, err := client.TopicRights(ctx, topic)
	if errors.Is(err, broker.ErrNoTopic) {
		return findings{{failed, subject, "It does not exist. Create it, or correct EHS_DEAD_LETTER_TOPIC."}}
	}
	f.checkRights(subject, rights, err, need{kafka.Write, "set aside records that are no reports", failed},
		need{kafka.Read, "browse it", warned}, need{kafka.DescribeConfigs, "check its retention", warned})
	if err != nil {
		return f
	}
	if !rights.Lack(kafka.DescribeConfigs) {
		f.checkRetention(ctx, client, subject, topic)
	}
	largest, needed := "", 0
	for _, errorTopic := range errorTopics[:min(len(errorTopics), comparedTopics)] {
		if limit, _ := client.SizeLimit(ctx, errorTopic); limit > needed {
			largest, needed = errorTopic, limit
		}
	}
	if limit, err := client.SizeLimit(ctx, topic); err == nil && needed > limit {
		f.add(warned, subject, "It takes smaller records than %s. Raise its max.message.bytes to %d.", largest, needed)
	}
	if limit := client.SendSettings().RequestLimit; needed > limit {
		f.add(warned, subject, "A request holds smaller records than %s. If the broker allows, raise EHS_KAFKA_MAX_REQUEST_BYTES by %d.",
			largest, needed-limit)
	}
	return f
}

func (f *findings) checkRetention(ctx context.Context, client *kafka.Cluster, subject, topic string) {
	compacted, policyErr := client.Compacted(ctx, topic)
	millis, bytes, err := client.Retention(ctx, topic)
	hours := float64(millis) / float64(time.Hour.Milliseconds())
	switch {
	case compacted:
		f.add(failed, subject, "It is compacted, so Kafka can drop failures that share a key. Set its cleanup.policy to delete.")
	case policyErr != nil || err != nil:
		f.add(warned, subject, "Its retention is unknown. (%s)", brief(cmp.Or(policyErr, err)))
	case millis >= 0 && hours < shortRetention.Hours():
		f.add(warned, subject, "It keeps records for only %s. Raise its retention.ms to outlast an outage.",
			time.Duration(millis)*time.Millisecond)
	case bytes >= 0:
		f.add(warned, subject, "It keeps only %d bytes of a partition. Make sure that retention.bytes holds a storm of failures.", bytes)
	case millis < 0:
		f.add(passed, subject, "It keeps records for ever.")
	default:
		f.add(passed, subject, "It keeps records for %.0f days.", hours/24)
	}
}

// examineFormats decodes the latest records as intake would, and notes the topics and groups that they name.
func (e *clusterExam) examineFormats(ctx context.Context, client *kafka.Cluster, subject, topic string) (f findings) {
	decoder := e.config.newDecoder(e.cluster)
	formats, noReports := map[string]int{}, 0
	var unavailable, noReport error
	var warnings []string
	source := decoder.Source(topic)
	unseen := slices.Concat(source.Headers.All(), source.DropHeaders)
	err := scanLatest(ctx, client, topic, func(record errorstate.Record) bool {
		event, err := decoder.Read(ctx, record)
		for _, h := range slices.Concat(record.Headers, event.Original.Headers) {
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return identity.IsDropped(h.Key, []string{name}) })
		}
		switch {
		case errors.Is(err, failure.ErrUnavailable):
			unavailable = err
		case err != nil:
			noReports, noReport = noReports+1, err
		default:
			formats[event.Format]++
			warnings = append(warnings, event.Warnings...)
			e.addReportedUses(event)
		}
		return unavailable == nil
	})
	var counts []string
	for _, format := range slices.Sorted(maps.Keys(formats)) {
		counts = append(counts, fmt.Sprintf("%s (%d)", format, formats[format]))
	}
	if len(counts) > 0 {
		f.add(passed, subject, "Formats of its latest records: %s.", strings.Join(counts, ", "))
	}
	switch {
	case noReports > 0 && len(formats) == 0 && source.ErrorTopic != "":
		f.add(failed, subject, "None of its latest records is a report. Correct its rule in EHS_SOURCES. (%s)", brief(noReport))
	case noReports > 0:
		f.add(warned, subject, "Latest records that are no reports: %d. If they are failures, describe them in EHS_SOURCES. (%s)",
			noReports, brief(noReport))
	}
	if len(unseen) > 0 && len(formats)+noReports > 0 {
		f.add(warned, subject, "None of its latest records has these headers: %s. Check their spelling in EHS_SOURCES.",
			strings.Join(distinct(unseen), ", "))
	}
	if len(warnings) > 0 {
		f.add(warned, subject, "Its latest records are read with warnings. (%s)", brief(errors.New(warnings[0])))
	}
	switch {
	case unavailable != nil:
		f.add(failed, subject, "Intake would wait for a schema registry or a decoder. (%s)", brief(unavailable))
	case err != nil:
		f.add(failed, subject, "Its latest records cannot be fetched. (%s)", brief(err))
	case len(f) == 0:
		f.add(passed, subject, "It has no records to tell a format from.")
	}
	return f
}

func scanLatest(ctx context.Context, client broker.Reader, topic string, visit func(errorstate.Record) bool) error {
	all, err := client.Bounds(ctx, topic)
	for partition, left := int32(0), samplePartitions; int(partition) < len(all) && left > 0 && err == nil; partition++ {
		if b := all[partition]; b.End > b.Oldest {
			left--
			err = broker.Scan(ctx, client, topic, partition, max(b.Oldest, b.End-sampleRecords), b.End, visit)
		}
	}
	return err
}
