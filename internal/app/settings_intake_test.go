package app

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/resend"
)

func TestIntakeSettings(t *testing.T) {
	c := read(minimalEnv("EHS_ERROR_TOPICS=*-dlt, dead",
		"EHS_SOURCES=Error_Topic=dead topic=orders service=billing targeted=Yes", "EHS_START_TIME=2026-03-01",
		"EHS_CLASSIFY_RULES=text='card, declined' temporality=Permanent; exception=*Timeout*", "EHS_OBSERVE_ONLY=on",
		"EHS_OTHER_CLUSTERS=on-prem", "EHS_CLUSTER_ON_PREM_KAFKA_BROKERS=127.0.0.1:2",
		"EHS_CLUSTER_ON_PREM_SCHEMA_REGISTRY_URL=http://127.0.0.1:3")...)
	other := c.Clusters()[1]
	got := []any{
		c.Validate(), c.Warnings, c.Sources, c.StartTime, c.Classifier, c.ObserveOnly,
		other.ClusterName, other.Kafka.Brokers, other.ErrorTopics, other.Registry != nil, c.Registry,
	}
	want := []any{
		nil, []string(nil), []failure.Source{{ErrorTopic: "dead", Topic: "orders", Service: "billing", Targeted: true}},
		time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
		resend.Classifier{{Text: "card, declined", Temporality: "PERMANENT"}, {Exception: "*Timeout*"}}, true,
		"on-prem", []string{"127.0.0.1:2"}, []string{"*-dlt", "dead"}, true, nil,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestHeaderNamesAsPeopleTypeThem(t *testing.T) {
	names := failure.HeaderNames{
		Topic: "t", Partition: "p", Offset: "o", ConsumerGroup: "g", Service: "s", Code: "c", Message: "the reason", StackTrace: "st",
	}
	want := []failure.Source{{ErrorTopic: "*-dlq", Targeted: true, Headers: names, DropHeaders: []string{"x-failed-*", "tries"}}}
	for _, drop := range []string{"x-failed-*,tries", "x-failed-* , tries", "'x-failed-*, tries'", `"x-failed-*", "tries"`} {
		c := read(minimalEnv("EHS_SOURCES=error-topic=*-dlq Topic_Header = t partition-header=p offset-header=o drop-headers=" + drop +
			" group-header=g service-header=s code-header=c message-header='the reason' stack-header=st targeted=true")...)
		if err := c.Validate(); err != nil || !reflect.DeepEqual(c.Sources, want) {
			t.Errorf("%s: got %+v, %v", drop, c.Sources, err)
		}
	}
}

func TestIntakeMistakes(t *testing.T) {
	for setting, want := range map[string]string{
		"EHS_ERROR_TOPICS=*":                             "every business topic",
		"EHS_ERROR_TOPICS=.+-dlt":                        "with * for any characters",
		"EHS_SOURCES=error-topic=dead topic=orders":      "add dead to the error topics",
		"EHS_SOURCES=topic=orders":                       "rule 1: error-topic",
		"EHS_SOURCES=error-topic=*-dlq topic-header=x-*": "only drop-headers takes a *",
		"EHS_SOURCES=error-topic=*-dlq offset-header=o":  "needs partition-header",
		"EHS_SOURCES=error-topic=*-dlq targeted=true":    "or service-header",
		"EHS_SOURCES=error-topic=*-dlq code-header=a,b":  "is a list",
		"EHS_START_TIME=1772375400":                      "is not a time",
		"EHS_START_TIME=01/03/2026":                      "is not a time",
		"EHS_CLASSIFY_RULES=temporality=maybe":           "neither temporary nor permanent",
		"EHS_OTHER_CLUSTERS=aws":                         "EHS_CLUSTER_AWS_KAFKA_BROKERS",
		"EHS_OTHER_CLUSTERS=Default":                     "a name of its own",
	} {
		if err := read(minimalEnv(setting)...).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestATopicOnSeveralClustersStaysWhereItWasReported(t *testing.T) {
	c := read("EHS_KAFKA_CLUSTER_NAME=old", "EHS_KAFKA_TOPICS=*", "EHS_OTHER_CLUSTERS=new,third", "EHS_CLUSTER_NEW_KAFKA_TOPICS=orders")
	for given, want := range map[[2]string]string{
		{"orders", "new"}: "new", {"orders", "old"}: "old", {"orders", "third"}: "old", {"mail", "new"}: "old",
	} {
		if got := c.ClusterOf(given[0], given[1]); got != want {
			t.Errorf("%v: got %q, want %q", given, got, want)
		}
	}
}

func TestPollErrorStrategyAsPeopleTypeIt(t *testing.T) {
	for value, want := range map[string]string{
		"": "Retry", "Discard": "Discard", `" STOP "`: "Stop", "re-connect": "Reconnect",
		"bridge": "Bridge", "ERROR_HANDLER": "Bridge", "skip": "write retry, reconnect",
	} {
		c := read("EHS_POLL_ERROR_STRATEGY=" + value)
		if got := fmt.Sprintf("%T %v", c.PollErrors, c.errs); !strings.Contains(got, want) || (len(c.errs) > 0) != (value == "skip") {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}
