package pollerror_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
)

func TestWhatEachStrategyDecides(t *testing.T) {
	errs := []*pollerror.Error{
		{Unreadable: true, Err: io.ErrUnexpectedEOF}, {Err: io.ErrUnexpectedEOF},
		{Err: errors.Join(sarama.ErrOutOfBrokers, sarama.ErrSASLAuthenticationFailed)},
		{Err: fmt.Errorf("join: %w", sarama.ErrGroupAuthorizationFailed)},
	}
	names := map[pollerror.Action]string{
		pollerror.ActionRetry: "retry", pollerror.ActionSkip: "skip", pollerror.ActionReconnect: "reconnect", pollerror.ActionStop: "stop",
	}
	for want, strategy := range map[string]pollerror.Strategy{
		"[retry retry retry retry]":                         pollerror.Retry{},
		"[skip skip skip skip]":                             pollerror.Discard{},
		"[reconnect reconnect stop reconnect]":              pollerror.Reconnect{},
		"[stop stop stop stop]":                             pollerror.Stop{},
		"[report+skip report+skip report+stop report+stop]": pollerror.Bridge{},
		"[report+skip retry retry retry]":                   pollerror.Split(pollerror.Bridge{}, pollerror.Retry{}),
	} {
		var got []string
		for _, err := range errs {
			decision := strategy.Decide(t.Context(), err)
			got = append(got, map[bool]string{true: "report+"}[decision.Report]+names[decision.Action])
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%T: got %v, want %v", strategy, got, want)
		}
	}
}

func TestRetryBacksOff(t *testing.T) {
	for retry, want := range map[pollerror.Retry][]time.Duration{
		{}:                   {100 * time.Millisecond, 400 * time.Millisecond, 5 * time.Second},
		{Delay: time.Minute}: {time.Minute, time.Minute, time.Minute},
		{Delay: time.Second, MaxDelay: time.Hour}: {time.Second, 4 * time.Second, time.Hour},
	} {
		var got []time.Duration
		for _, attempt := range []int{1, 3, 1000} {
			got = append(got, retry.Decide(t.Context(), &pollerror.Error{Attempt: attempt}).Delay)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", retry, got, want)
		}
	}
}
