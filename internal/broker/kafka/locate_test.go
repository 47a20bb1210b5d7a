package kafka

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
)

// logOf starts a cluster whose topic holds a record for each letter, which also is its key and decides its timestamp.
func logOf(t *testing.T, letters string) *kfake.Cluster {
	server, err := kfake.NewCluster(kfake.NumBrokers(1))
	ok(t, err)
	t.Cleanup(server.Close)
	ok(t, server.CreateTopic("good", 1, map[string]string{"cleanup.policy": "compact", "retention.ms": "-1"}))
	producer, err := kgo.NewClient(kgo.SeedBrokers(server.ListenAddrs()...))
	ok(t, err)
	defer producer.Close()
	for _, letter := range letters {
		value := []byte{byte(letter)}
		record := &kgo.Record{
			Topic: "good", Key: []byte(strings.ToLower(string(value))), Value: value, Timestamp: time.Unix(int64(letter), 0),
		}
		ok(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
	if letters != strings.ToLower(letters) {
		server.Compact()
	}
	return server
}

// anchorsOf returns anchors on each of the letters.
func anchorsOf(letters string) (all anchors) {
	for i, letter := range letters {
		m := &sarama.ConsumerMessage{Key: []byte{byte(letter)}, Value: []byte{byte(letter)}, Timestamp: time.Unix(int64(letter), 0)}
		all = all.with(anchor{int64(i), digest(Record(m))})
	}
	return all
}

func TestABookmarkIsFoundInAnotherLogOnlyByEvidence(t *testing.T) {
	t.Parallel()
	read := anchorsOf("abcd")
	for name, c := range map[string]struct {
		log, id    string
		anchors    anchors
		committed  int64
		next       int64
		wantChange change
	}{
		"the same log":                {"abcdx", "old", read, 4, 4, unchanged},
		"cut back":                    {"ab", "old", read, 4, 2, cutBack},
		"cut back and regrown":        {"abxyz", "old", read, 4, 2, cutBack},
		"compacted":                   {"abcdDx", "old", read, 4, 4, unchanged},
		"a mirror":                    {"abcdx", "new", read, 4, 4, unchanged},
		"a compacted mirror":          {"abcdCDx", "new", read, 4, 4, unchanged},
		"a mirror that lagged":        {"abcxy", "new", read, 4, 3, cutBack},
		"a translated commit":         {"cdx", "new", read, 1, 2, shifted},
		"a commit not translated":     {"cdxyz", "new", read, 4, 0, recreated},
		"recreated":                   {"vwxyz", "new", read, 4, 0, recreated},
		"recreated, and read past":    {"vwcdz", "new", read, 2, 0, recreated},
		"v0.1.0's commit, no anchors": {"abcdx", "new", nil, 4, 0, recreated},
	} {
		t.Run(name, func(t *testing.T) {
			queries := NewCluster(kafkaconfig.Config{Brokers: logOf(t, c.log).ListenAddrs()})
			defer queries.Close()
			r := &reader{claims: &claims{member: &member{queries: queries}}, Position: pollerror.Position{Topic: "good"}, topic: c.id}
			next, change, err := r.locate(t.Context(), broker.Bookmark{TopicID: "old", Next: 4, Anchors: c.anchors.String()},
				c.committed, int64(len(c.log)))
			if err != nil || next != c.next || change != c.wantChange {
				t.Errorf("got offset %d, change %d and %v, want %d and %d", next, change, err, c.next, c.wantChange)
			}
		})
	}
}

// route leads every connection to one cluster at a time.
type route struct {
	mu    sync.Mutex
	to    *kfake.Cluster
	conns []net.Conn
}

func (r *route) Dial(network, _ string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	conn, err := (&net.Dialer{}).Dial(network, r.to.ListenAddrs()[0])
	if err == nil {
		r.conns = append(r.conns, conn)
	}
	return conn, err
}

func (r *route) move(to *kfake.Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to = to
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

// fakeBookmarks keeps one partition's bookmark.
type fakeBookmarks struct{ stored *broker.Bookmark }

func (s *fakeBookmarks) Load(context.Context, string, int32) (*broker.Bookmark, error) {
	return s.stored, nil
}

func (s *fakeBookmarks) Change(_ context.Context, _ string, _ int32, change func(*broker.Bookmark) *broker.Bookmark) error {
	if changed := change(s.stored); changed != nil {
		s.stored = changed
	}
	return nil
}

func (*fakeBookmarks) Track(ctx context.Context) (context.Context, func(context.Context) (bool, error)) {
	return ctx, func(context.Context) (bool, error) { return true, nil }
}

func TestALogThatIsReplacedUnderARunningReader(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		version   sarama.KafkaVersion
		bookmarks broker.Bookmarks
		log, want string
	}{
		"by a mirror": {sarama.V2_8_0_0, nil, "abcdxy", "xy"},
		// Without topic ids, another cluster is what an unclean election leaves.
		"by one that was cut back and has regrown": {sarama.V2_7_0_0, &fakeBookmarks{}, "abvwxy", "vwxy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			line, replacement := &route{to: logOf(t, "abcd")}, logOf(t, c.log)
			config := kafkaconfig.Config{Brokers: line.to.ListenAddrs(), Configure: func(config *sarama.Config) {
				config.Version, config.Net.Proxy.Enable, config.Net.Proxy.Dialer = c.version, true, line
			}}
			next, _ := join(t, Group{Config: config, Topics: []string{"good"}, Bookmarks: c.bookmarks})
			for range 4 {
				next()
			}
			line.move(replacement)
			got := ""
			for !strings.HasSuffix(got, "y") {
				switch event := next().(type) {
				case *pollerror.Error:
				case nil:
					t.Fatalf("got only %q", got)
				default:
					got += fmt.Sprint(event)
				}
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnchorsKeepTheOldestAndTheNewest(t *testing.T) {
	var all anchors
	for offset := range int64(10_000) {
		all = all.with(anchor{offset, "digest"})
	}
	if !slices.Equal(parseAnchors(all.String()), all) || len(all) != maxAnchors || all[0].offset != 0 || all[maxAnchors-1].offset != 9999 {
		t.Errorf("got %v", all)
	}
}
