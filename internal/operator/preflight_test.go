package operator

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// onKafka makes the fixture resend to a Kafka whose topic orders takes 40,000 bytes.
func (f *fixture) onKafka(config kafkaconfig.Config) *kfake.Cluster {
	server, err := kfake.NewCluster(kfake.NumBrokers(1))
	f.ok(err)
	f.Cleanup(server.Close)
	f.ok(server.CreateTopic("orders", 1, map[string]string{"max.message.bytes": "40000"}))
	config.Brokers = server.ListenAddrs()
	cluster := kafka.NewCluster(config)
	f.Cleanup(cluster.Close)
	sender := f.backend.Sender
	sender.Clusters = broker.Clusters{"": cluster, "default": cluster}
	sender.Preflight = resending.NewPreflight(sender.Clusters, sender.Store, resending.Router{})
	return server
}

func TestThePreflightAndTheSendAgreeOnWhatIsTooLarge(t *testing.T) {
	for name, c := range map[string]struct {
		config                          kafkaconfig.Config
		bytes, headers, tooLarge, limit int
	}{
		"it fits compressed":         {kafkaconfig.Config{}, 50_000, 0, 0, 40_000},
		"without compression":        {kafkaconfig.Config{Compression: "none"}, 50_000, 0, 1, 40_000},
		"it fits as it is":           {kafkaconfig.Config{Compression: "none"}, 39_000, 0, 0, 40_000},
		"a request above the topic":  {kafkaconfig.Config{MaxRequestBytes: 46_024}, 50_000, 0, 1, 45_000},
		"a request below the topic":  {kafkaconfig.Config{MaxRequestBytes: 21_024}, 20_000, 0, 1, 20_000},
		"it fits a request":          {kafkaconfig.Config{MaxRequestBytes: 21_024}, 19_500, 0, 0, 40_000},
		"its headers fill a request": {kafkaconfig.Config{MaxRequestBytes: 21_024}, 18_500, 150, 1, 20_000},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.onKafka(c.config)
			f.add(func(e *es.Error) {
				e.Event.Value, e.Event.Headers = make([]byte, c.bytes), make([]es.Header, c.headers)
			})
			got, err := f.backend.preflight(t.Context(), p.Is(p.Topic, "orders"), nil)
			f.ok(err)
			sent, err := f.backend.Sender.Send(t.Context(), resending.Request{Query: p.Query{Limit: 1}})
			f.ok(err)
			d := got.Destinations[0]
			f.equal("the count, the limit and the send", []any{d.TooLarge, d.SizeLimit, broker.TooLarge(sent[0].Err)},
				[]any{c.tooLarge, c.limit, c.tooLarge > 0})
		})
	}
}

func TestThePreflightAsksOnceForAProducerUnlessItObserves(t *testing.T) {
	f := newFixture(t)
	server := f.onKafka(kafkaconfig.Config{})
	var asked atomic.Int32
	server.ControlKey(int16(kmsg.InitProducerID), func(r kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		asked.Add(1)
		response := r.ResponseKind().(*kmsg.InitProducerIDResponse)
		response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		return response, nil, true
	})
	f.add()
	f.add(ofService("mail"))
	for _, observes := range []bool{false, true} {
		f.backend.Sender.ObserveOnly = observes
		got, err := f.backend.preflight(t.Context(), p.Is(p.Topic, "orders"), nil)
		f.ok(err)
		named := mapped(got.Destinations, func(d Destination) bool { return strings.Contains(d.Refusal, "WriteDataIdempotently") })
		f.equal("the refusals, and the requests", []any{named, asked.Load()}, []any{[]bool{!observes, !observes}, int32(1)})
	}
}
