package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
)

func TestJeapEventsFromApacheAvro(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		framings []string
		settings func(t *testing.T, registryURL string) []string
	}{
		"confluent": {[]string{"confluent"}, func(_ *testing.T, url string) []string { return []string{"EHS_SCHEMA_REGISTRY_URL=" + url} }},
		"glue":      {[]string{"glue", "glue-zlib"}, glueSettings},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, schemas := newSystem(t), srfake.New()
			t.Cleanup(schemas.Close)
			var lookups atomic.Int32
			schemas.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet {
					lookups.Add(1)
				}
				return false
			})
			s.createTopic(s.orders + "-dlt")
			in := s.serve(append(c.settings(t, schemas.URL()), "EHS_ERROR_TOPICS="+s.orders+"-dlt")...)
			service := s.java("-Dregistry="+schemas.URL(), "ehs.Services", "jeap="+s.orders)
			var want []failed
			for _, framing := range c.framings {
				for _, version := range []string{"V4_0", "V4_11", "V8_7", "V8_55"} {
					// An event holds jeap-cert at most, and the text EMPTY_CONTENT for a null value.
					key, headers := []byte(version+" "+framing), slices.Concat(awkwardHeaders, headersOf("jeap-cert=\x0a\x1b"))
					for _, r := range produce(t, s.orders,
						errorstate.Record{Partition: 1, Key: key, Value: garbage.Value, Headers: headers}, errorstate.Record{Key: key}) {
						want = append(want, failed{r, s.orders + "-billing", "BANK_DOWN", "the bank is down", "jeap"})
					}
				}
			}
			errs := in.expect(t, want...)
			// Without a registry the known versions would be tried, with the same result.
			if n := lookups.Load(); n < 4 {
				t.Errorf("%d of the four writers' schemas were looked up", n)
			}
			for i, e := range errs {
				if bytes.HasPrefix(want[i].original.Key, []byte("V4_0")) {
					// This version has no metadata, which is worth a warning.
					e.Warnings = slices.DeleteFunc(e.Warnings, func(w string) bool {
						return strings.Contains(w, "does not say what the message is")
					})
				}
				in.expectOriginal(t, e, service.received, want[i].original)
			}
			if newest := errs[len(errs)-1]; newest.MessageType != "OrderPlacedEvent" ||
				newest.MessageID != fmt.Sprint("order-0-", newest.Offset) {
				t.Errorf("the message's type is %q and its id %q", newest.MessageType, newest.MessageID)
			}
		})
	}
}

// glueSettings starts a stand-in for Glue that serves the registry's schemas. A schema's UUID ends in its id.
func glueSettings(t *testing.T, registryURL string) []string {
	client, err := sr.NewClient(sr.URLs(registryURL))
	ok(t, err)
	glue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ SchemaVersionID uuid.UUID }
		body, _ := io.ReadAll(r.Body)
		errRequest := json.Unmarshal(body, &request)
		schema, errSchema := client.SchemaByID(r.Context(), int(request.SchemaVersionID[15]))
		if err := errors.Join(errRequest, errSchema); err != nil || r.Header.Get("X-Amz-Target") != "AWSGlue.GetSchemaVersion" {
			t.Errorf("Glue got %s %s: %v", r.Header.Get("X-Amz-Target"), body, err)
		}
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		_ = json.NewEncoder(w).Encode(map[string]any{
			"SchemaVersionId": request.SchemaVersionID, "SchemaDefinition": schema.Schema, "DataFormat": "AVRO", "Status": "AVAILABLE",
		})
	}))
	t.Cleanup(glue.Close)
	return []string{
		"EHS_GLUE_ENDPOINT=" + glue.URL, "EHS_GLUE_REGION=eu-central-2",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=aws-s3cr3t", "AWS_EC2_METADATA_DISABLED=true",
	}
}

func TestApacheAvroReadsOurJeapEvent(t *testing.T) {
	t.Parallel()
	s, schemas := newSystem(t), srfake.New()
	t.Cleanup(schemas.Close)
	client, err := registry.NewConfluent(registry.ConfluentConfig{URL: schemas.URL()})
	ok(t, err)
	format, err := jeap.NewEncoder("shop", client)
	ok(t, err)
	config := consumer.Config{
		Kafka: consumer.Kafka{Brokers: []string{kafka.Addr}}, Service: "billing",
		Group: s.name + "-billing", Topics: []string{s.orders}, ErrorTopic: s.errorTopic,
		Encoder: format, Logger: zap.NewNop(), Identify: func(*sarama.ConsumerMessage) (string, string) {
			return "OrderPlacedEvent", "order-1"
		},
	}
	produce(t, s.orders, errorstate.Record{
		Partition: 1, Key: []byte("k"), Value: []byte("\x00\xff"), Headers: headersOf("jeap-cert=\x0a\x1b"),
	})
	stopped := make(chan error, 1)
	go func() {
		stopped <- consumer.Run(t.Context(), config, func(context.Context, *sarama.ConsumerMessage) error {
			return consumer.Temporary(errors.New("the bank in Zürich is down"), "BANK_DOWN", "Call them.")
		})
	}()
	t.Cleanup(func() { ok(t, <-stopped) })

	reader := s.java("-Dregistry="+schemas.URL(), "ehs.Services", "jeap-reader="+s.errorTopic)
	var events []map[string]any
	await(t, "Java to read the event", func() bool {
		events = printed[map[string]any](reader, "read ")
		return len(events) > 0
	})
	// Avro prints bytes as Latin-1.
	var want map[string]any
	ok(t, json.Unmarshal(fmt.Appendf(nil, `{"key": {"key": "order-1"}, "value": {
		"type": {"name": "MessageProcessingFailedEvent", "version": "1.0.0", "variant": null},
		"publisher": {"system": "shop", "service": "billing"},
		"references": {
			"message": {"type": "message", "topicName": %q, "partition": "1", "offset": "0"},
			"errorType": {"type": "exception", "temporality": "TEMPORARY", "code": "BANK_DOWN"}},
		"payload": {
			"originalMessage": "\u0000\u00ff", "originalKey": "k",
			"errorMessage": "the bank in Zürich is down", "errorDescription": "Call them.",
			"failedMessageMetadata": {"eventId": "order-1", "messageTypeName": "OrderPlacedEvent", "headers": {"jeap-cert": "\n\u001b"}}},
		"domainEventVersion": "1.3.0"}}`, s.orders), &want))
	if !holds(events[0], want) {
		t.Errorf("Java read %v\nwhich lacks some of %v", events[0], want)
	}
}

// holds reports whether a JSON value has all the fields of the wanted one.
func holds(got, want any) bool {
	fields, isObject := want.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(got, want)
	}
	object, _ := got.(map[string]any)
	for name, field := range fields {
		if value, found := object[name]; !found || !holds(value, field) {
			return false
		}
	}
	return true
}
