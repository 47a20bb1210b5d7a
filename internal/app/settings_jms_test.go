package app

import (
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/artemis"
)

func readWithJMS(settings ...string) *Config {
	withoutKafka := slices.DeleteFunc(minimalEnv(), func(s string) bool { return strings.HasPrefix(s, "EHS_KAFKA_") })
	c := NewConfig(env(append(withoutKafka, "EHS_JMS_URL=amqp://broker")...), env(settings...))
	c.NewQueues = artemis.New
	return c
}

func TestJMSAddressesAsPeopleTypeThem(t *testing.T) {
	for url, want := range map[string]broker.Endpoint{
		"amqp://broker":               {Address: "broker:5672"},
		"AMQP://ehs:p%40ss@broker:1/": {Address: "broker:1", User: "ehs", Password: "p@ss"},
		"amqps://[::1]":               {Address: "[::1]:5671"},
	} {
		c := readWithJMS("EHS_JMS_URL= " + url)
		got, _ := c.JMS.Endpoint()
		encrypted := got.TLS != nil
		got.TLS = nil
		if err := c.Validate(); err != nil || got != want || encrypted != strings.HasPrefix(url, "amqps") || len(c.Clusters()) > 0 {
			t.Errorf("%q: got %+v, TLS %t, %v", url, got, encrypted, err)
		}
	}
}

func TestJMSMistakes(t *testing.T) {
	for setting, want := range map[string]string{
		"EHS_JMS_URL=tcp://broker:61616":           "write the URL as amqp://",
		"EHS_JMS_URL=amqp://ehs:s3cr3t@broker/DLQ": "nothing after the port",
		"EHS_JMS_PASSWORD=s3cr3t":                  "a password needs a user",
		"EHS_JMS_CA_FILE=/nowhere":                 "CA file",
		"EHS_JMS_ERROR_QUEUES=*":                   "would empty every business queue",
		"EHS_JMS_ERROR_QUEUES=DLQ::DLQ":            "without its address",
		"EHS_OBSERVE_ONLY=true":                    "an observer must not",
	} {
		err := readWithJMS(setting).Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
	for setting, want := range map[string]string{"EHS_JMS_URL=amqp://broker": "jms.WithArtemis()", "EHS_JMS_USER=ehs": "name the broker"} {
		if err := read(minimalEnv(setting)...).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestWhichQueuesAreAllowed(t *testing.T) {
	c := readWithJMS("EHS_JMS_ERROR_QUEUES=DLQ.*", `EHS_ALLOWED_TOPICS=orders/*,events,news::app\.mail,DLQ.orders`)
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	for queue, want := range map[string]bool{
		"orders/eu/new": true, "events::billing": true, `news::app\.mail`: true,
		"news::other": false, "refunds": false, "DLQ.orders": false, "events::DLQ.events": false, "": false,
	} {
		if err := c.TopicPolicy().CheckOn(broker.JMS, queue); (err == nil) != want {
			t.Errorf("%q: got %v", queue, err)
		}
	}
}
