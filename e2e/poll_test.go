package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
)

// corruptSegment changes one byte of a value in the segment file of a topic's first partition.
func (s *system) corruptSegment(topic, value string) {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(kafka.CAFile), "data", topic+"-0", "00000000000000000000.log"), os.O_RDWR, 0)
	ok(s, err)
	defer func() { ok(s, file.Close()) }()
	content, err := os.ReadFile(file.Name())
	ok(s, err)
	_, err = file.WriteAt([]byte{^value[0]}, int64(bytes.Index(content, []byte(value))))
	ok(s, err)
}

func TestADamagedSegmentStallsIntakeUntilSkippingIsChosen(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	for _, value := range []string{"before", "rotten-s3cr3t", "after"} {
		s.kcat(value, "-P", "-t", s.errorTopic, "-p", "0", "-H", "ehs-topic="+s.orders)
	}
	s.corruptSegment(s.errorTopic, "rotten")
	status := func(in instance, part string) {
		await(t, "the status to say "+part, func() bool {
			_, body := get(in.url + "/api/v1/intake")
			return strings.Contains(body, part)
		})
	}
	in := s.serve("EHS_STALL_TIME=1s", "EHS_SCHEDULE_GAUGES=200ms")
	status(in, "cannot be read at offset 1: a batch cannot be decoded")
	s.awaitState(1, errorstate.Permanent)
	in.Stop(syscall.SIGTERM)

	in = s.serve("EHS_POLL_ERROR_STRATEGY=Discard")
	status(in, `"firstOffset":1,"lastOffset":1,"count":1`)
	if errs := s.awaitState(2, errorstate.Permanent); string(errs[0].Event.Value) != "before" || string(errs[1].Event.Value) != "after" {
		t.Errorf("stored %q and %q", errs[0].Event.Value, errs[1].Event.Value)
	}
}

func TestBridgeStopsOnAWrongPasswordAndOnAMissingACL(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	run := func(password string) *pollerror.Error {
		var told atomic.Bool
		err := consumer.Run(t.Context(), consumer.Config{
			Kafka: consumer.Kafka{
				Brokers: []string{kafka.SASLAddr}, CAFile: kafka.CAFile, Mechanism: "SCRAM-SHA-512",
				Username: servers.Limited, Password: password,
			},
			Group: s.name, Topics: []string{s.orders}, ErrorTopic: s.errorTopic, Logger: zap.NewNop(),
			PollErrors: pollerror.Bridge{Handler: func(context.Context, *pollerror.Error) error {
				told.Store(true)
				return nil
			}},
		}, func(context.Context, *sarama.ConsumerMessage) error { return nil })
		stopped, isPollError := errors.AsType[*pollerror.Error](err)
		if !isPollError || !told.Load() {
			t.Fatalf("Run returned %v, and the handler was told: %t", err, told.Load())
		}
		return stopped
	}
	if err := run("wrong"); !err.Authentication() {
		t.Errorf("with a wrong password: %v", err)
	}
	// With these rights it joins the group, and only fetching is refused.
	for resource, operation := range map[sarama.Resource]sarama.AclOperation{
		{ResourceType: sarama.AclResourceGroup, ResourceName: s.name,
			ResourcePatternType: sarama.AclPatternLiteral}: sarama.AclOperationRead,
		{ResourceType: sarama.AclResourceTopic, ResourceName: s.orders,
			ResourcePatternType: sarama.AclPatternLiteral}: sarama.AclOperationDescribe,
	} {
		acl := &sarama.Acl{Principal: "User:" + servers.Limited, Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow}
		ok(t, s.admin.CreateACLs([]*sarama.ResourceAcls{{Resource: resource, Acls: []*sarama.Acl{acl}}}))
	}
	await(t, "a fetch to be refused", func() bool {
		err := run(servers.Password)
		return err.Authorization() && err.Topic == s.orders
	})
}
