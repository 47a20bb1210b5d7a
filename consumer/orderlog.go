package consumer

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jellydator/ttlcache/v3"
	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/jobs"
)

// orderLog is one partition's part of the order topic, which is all on that topic's first partition.
//
// A record's key is the group, the topic, the partition and a message's offset. Its value is the epoch, and the digest
// of the message's key or the word passed. A message that has been handled gets a tombstone.
type orderLog struct {
	topic, prefix string
	// epoch changes if the state is lost or its topic is recreated, so that the places in older resends count for nothing.
	epoch string
}

const (
	epochName = "epoch"
	passed    = "passed"
)

func (l orderLog) record(name string, value []byte) Record {
	return Record{Topic: l.topic, Key: []byte(l.prefix + name), Value: value}
}

func (l orderLog) queued(place int64, key uuid.UUID) Record {
	return l.record(fmt.Sprint(place), []byte(l.epoch+" "+key.String()))
}

func (l orderLog) passedOver(place int64) Record {
	return l.record(fmt.Sprint(place), []byte(l.epoch+" "+passed))
}

func (l orderLog) handled(place int64) Record { return l.record(fmt.Sprint(place), nil) }

// saveOrder writes changes. After a failure all of them are written again, so that the last for each message counts.
func (r reporter) saveOrder(ctx context.Context, changes []Record) error {
	if len(changes) == 0 {
		return nil
	}
	for _, receipt := range r.cluster.Send(ctx, changes[0].Topic, changes) {
		if receipt.Err != nil {
			return fmt.Errorf("write to the order topic %s: %w", changes[0].Topic, receipt.Err)
		}
	}
	return nil
}

// loadOrder tries until that works. It returns nil if ctx ends first, after which no message is handled.
func (h *GroupHandler) loadOrder(ctx context.Context, topic string, partition int32) (order *keyOrder) {
	_ = jobs.Retry(ctx, func() (err error) {
		order, err = h.readOrder(ctx, topic, partition)
		return err
	}, func(err error) {
		h.config.Logger.Error("cannot read the order topic; the partition waits until that works",
			zap.String("orderTopic", h.config.OrderTopic), zap.String("topic", topic), zap.Int32("partition", partition), zap.Error(err))
	})
	return order
}

func (h *GroupHandler) readOrder(ctx context.Context, topic string, partition int32) (*keyOrder, error) {
	cluster := h.reporter.cluster
	log := orderLog{topic: h.config.OrderTopic, prefix: fmt.Sprintf("%q %s %d ", h.config.Group, topic, partition)}
	policy, err := cluster.CleanupPolicy(ctx, log.topic)
	if err != nil {
		return nil, fmt.Errorf("read its cleanup.policy, which needs the right DESCRIBE_CONFIGS: %w", err)
	}
	if policy != "compact" {
		return nil, fmt.Errorf("its retention would delete what waits: change its cleanup.policy from %s to compact", policy)
	}
	topicID, errID := cluster.TopicID(ctx, topic)
	latest, err := log.read(ctx, cluster)
	if err := cmp.Or(errID, err); err != nil {
		return nil, err
	}
	var madeFor string
	log.epoch, madeFor, _ = strings.Cut(latest[epochName], " ")
	if log.epoch == "" || madeFor != topicID {
		log.epoch = rand.Text()[:10]
		if err := h.reporter.saveOrder(ctx, []Record{log.record(epochName, []byte(log.epoch+" "+topicID))}); err != nil {
			return nil, err
		}
	}
	size := func(item ttlcache.CostItem[int64, Record]) uint64 { return uint64(item.Value.Size() + 200) } //nolint:gosec // not negative
	o := &keyOrder{
		orderLog: log, service: h.config.Service, group: h.config.Group, queues: map[uuid.UUID][]int64{}, passed: map[int64]bool{},
		recent: ttlcache.New(ttlcache.WithTTL[int64, Record](recentTime), ttlcache.WithMaxCost(recentBytes, size)),
	}
	for name, value := range latest {
		place, errPlace := strconv.ParseInt(name, 10, 64)
		state, current := strings.CutPrefix(value, log.epoch+" ")
		if errPlace != nil || !current {
			continue
		}
		if key, err := uuid.Parse(state); err == nil {
			o.queues[key] = append(o.queues[key], place)
		} else {
			o.passed[place] = true
		}
	}
	for _, queue := range o.queues {
		slices.Sort(queue)
	}
	return o, nil
}

// read returns the latest value for each name.
func (l orderLog) read(ctx context.Context, cluster *kafka.Cluster) (map[string]string, error) {
	bounds, err := cluster.Bounds(ctx, l.topic)
	if err != nil {
		return nil, err
	}
	latest := map[string]string{}
	return latest, broker.Scan(ctx, cluster, l.topic, 0, bounds[0].Oldest, bounds[0].End, func(r Record) bool {
		if name, ours := strings.CutPrefix(string(r.Key), l.prefix); ours && r.Value == nil {
			delete(latest, name)
		} else if ours {
			latest[name] = string(r.Value)
		}
		return true
	})
}
