package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/e2e/servers"
)

// The routes to Kafka.
const (
	instancesRoute = iota
	servicesRoute
)

// rig is the servers and the programs, which several systems can share.
type rig struct {
	dir      string
	kafka    servers.Cluster
	postgres *servers.Postgres
	client   *kgo.Client
	admin    *kadm.Client
	cleanups []func()
}

// startRig keeps all files in dir. Close the rig even after an error.
func startRig(ctx context.Context, dir string) (*rig, error) {
	r := &rig{dir: dir}
	database := filepath.Join(dir, "postgres")
	if err := errors.Join(os.Chmod(dir, 0o711), os.Mkdir(database, 0o700)); err != nil {
		return r, err
	}
	err := all(func() (err error) {
		r.kafka, err = servers.StartCluster("../jvm/libs", dir)
		return err
	}, func() (err error) {
		r.postgres, err = servers.StartPostgres(database, "shared_buffers=2GB")
		return err
	}, func() error {
		return errors.Join(r.build(ctx, "ehs", "../..", "./cmd/ehs"), r.build(ctx, "service", ".", "./service"))
	})
	r.onClose(r.kafka.Stop)
	if r.postgres != nil {
		r.onClose(r.postgres.Crash)
	}
	if err != nil {
		return r, err
	}
	r.client, err = kgo.NewClient(kgo.SeedBrokers(r.kafka.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(50*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryTimeout(3*time.Second),
		kgo.UnknownTopicRetries(-1))
	if err != nil {
		return r, err
	}
	r.onClose(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	return r, await(ctx, "three brokers", func() (bool, error) {
		brokers, err := r.admin.ListBrokers(ctx)
		return len(brokers) == len(r.kafka), err
	})
}

func (r *rig) onClose(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *rig) close() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
}

func (r *rig) build(ctx context.Context, program, module string, args ...string) error {
	return servers.Build(ctx, module, filepath.Join(r.dir, program), args...)
}

// createTopic creates a topic with a replica on every node, and a preferred leader.
func (r *rig) createTopic(ctx context.Context, name string, partitions, leader int32) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i := range partitions {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
			Partition: i, Replicas: []int32{leader, (leader + 1) % 3, (leader + 2) % 3},
		})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	return await(ctx, "topic "+name, func() (bool, error) {
		response, err := request.RequestWith(ctx, r.client)
		if err == nil {
			err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
		}
		if errors.Is(err, kerr.TopicAlreadyExists) { // an earlier answer was lost
			err = nil
		}
		return true, err
	})
}

// proxy starts a proxy that is closed with the rig.
func (r *rig) proxy(server string) (*servers.Proxy, error) {
	proxy, err := servers.StartProxy(server)
	if err == nil {
		r.onClose(proxy.Close)
	}
	return proxy, err
}

// serve returns the proxy through which the handler is reached.
func (r *rig) serve(handler http.Handler) (*servers.Proxy, error) {
	server := httptest.NewServer(handler)
	r.onClose(server.Close)
	return r.proxy(server.Listener.Addr().String())
}

// awaitReplicas returns once every partition has a leader and all its replicas in sync.
func (r *rig) awaitReplicas(ctx context.Context) error {
	return await(ctx, "the replicas to catch up", func() (bool, error) {
		topics, err := r.admin.ListTopicsWithInternal(ctx)
		whole := true
		topics.EachPartition(func(p kadm.PartitionDetail) { whole = whole && p.Leader >= 0 && len(p.ISR) == len(r.kafka) })
		return whole, err
	})
}

// all runs the functions side by side.
func all(fs ...func() error) error {
	problems := make([]error, len(fs))
	var group sync.WaitGroup
	for i, f := range fs {
		group.Go(func() { problems[i] = f() })
	}
	group.Wait()
	return errors.Join(problems...)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// await polls until done returns true. It retries after an error, since a fault can cause one.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		yes, err := done()
		if yes && err == nil {
			return nil
		}
		if !pause(ctx, 200*time.Millisecond) {
			return fmt.Errorf("gave up waiting for %s: %w", what, errors.Join(context.Cause(ctx), err))
		}
	}
}
