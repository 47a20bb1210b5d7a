package kafka

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/jobs"
)

// pageBytes is the most that is inflated for the handler at once, unless one record is larger.
const pageBytes = 1536 << 10

// pull is stream for a group with a memory budget. sarama's consumer reads ahead on every partition. This one
// fetches only when the partition has records and the budget has room for them, and holds nothing meanwhile.
func (r *reader) pull(ctx context.Context) error {
	news := make(chan struct{}, 1)
	period := 20 * r.config.Consumer.MaxWaitTime
	leader, err := r.leaders.of(r.at())
	for end := int64(-1); err == nil && ctx.Err() == nil; {
		from := r.Offset
		end, err = r.pullOnce(ctx, leader, end > from)
		switch {
		case errors.Is(err, errOldFormat):
			return r.stream(ctx)
		case errors.Is(err, errMoved):
			r.delivered = time.Time{} // the new leader may have another log
			jobs.Sleep(ctx, r.config.Consumer.MaxWaitTime)
			leader, err = r.leaders.of(r.at())
			continue
		case err != nil:
			return err
		case r.Offset == from && end > from: // tiered storage may need time
			jobs.Sleep(ctx, r.config.Consumer.MaxWaitTime)
		}
		for idle := r.Offset >= end; idle; {
			leader.watch(r.at(), r.Offset, news)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-news:
				idle = false
			case <-time.After(period):
				if behind, err := r.behind(ctx); behind || err != nil {
					return err
				}
				r.recovered(r.Position)
			}
		}
	}
	return cmp.Or(err, ctx.Err())
}

// pullOnce delivers one fetch, and returns where the partition's committed records ended then.
func (r *reader) pullOnce(ctx context.Context, leader *leader, expectsRecords bool) (end int64, err error) {
	ctx, release := r.Memory.Intake.Begin(ctx)
	defer release()
	options := fetchOptions{maxBytes: r.fetchSize(), isolation: sarama.ReadCommitted}
	if expectsRecords {
		options.wait = r.config.Consumer.MaxWaitTime
	}
	f, err := leader.fetch(ctx, r.at(), r.Offset, options)
	if end = f.stable; err != nil || len(f.batches) == 0 {
		return end, err
	}
	return end, r.deliverFetched(ctx, f)
}

// fetchSize asks for less of a partition that inflates much, so that all turns take about as long.
func (r *reader) fetchSize() int32 {
	const least, usualRatio = 64 << 10, 3
	most := r.config.Consumer.Fetch.Default
	return min(max(int32(float64(most)*min(usualRatio*r.density, 1)), least), most)
}

// memoryFor returns what it takes to deliver a page of a fetch.
func memoryFor(fetchBytes, pageBytes int) int { return fetchBytes + jobs.Copies*pageBytes }

// deliverFetched delivers all that was fetched. It stops before a batch that cannot be read, and after a record that has stalled.
func (r *reader) deliverFetched(ctx context.Context, f fetched) error {
	size, u := len(f.batches), f.unpack(r.Offset, r.Memory.MaxRecord)
	u.hold = func(bytes int) error { return jobs.Hold(ctx, memoryFor(size, bytes)) }
	for inflated := 1; !u.done(); {
		page, errPage := u.page(pageBytes)
		inflated += page.bytes
		r.density = float64(size) / float64(inflated)
		if u.done() || errPage != nil {
			jobs.Keep(ctx, memoryFor(size, page.bytes))
		}
		if page.next > r.Offset {
			if err := r.deliverPage(ctx, page); err != nil {
				return r.deliverIfStalled(ctx, err)
			}
		}
		if errPage != nil {
			return errPage
		}
	}
	return nil
}

func (r *reader) at() topicPartition { return topicPartition{r.Topic, r.Partition} }

// futureEpochs is the client of a group's own claims, which nobody reads. sarama may fetch for one before it is paused,
// and would inflate that without a limit. A broker refuses such a fetch if it names a leader's epoch that has yet to come.
type futureEpochs struct{ sarama.Client }

func (c futureEpochs) LeaderAndEpoch(topic string, partition int32) (*sarama.Broker, int32, error) {
	leader, _, err := c.Client.LeaderAndEpoch(topic, partition)
	return leader, math.MaxInt32, err
}
