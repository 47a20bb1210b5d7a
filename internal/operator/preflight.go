package operator

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	// preflightTime bounds the checks. What they have not reached by then is unknown.
	preflightTime = 8 * time.Second
	// These bound the messages of a destination whose size or key is looked at.
	inspected, inspectedBytes = 5000, 64 << 20
	// batchOverhead is about what Kafka's framing adds to a record that travels alone.
	batchOverhead = 100
)

// Preflight says what a resend would do. It sends nothing.
type Preflight struct {
	Messages     int           `json:"messages"`
	Destinations []Destination `json:"destinations"`
}

// Destination is one service's share of a resend to one topic.
type Destination struct {
	Cluster  string `json:"cluster"`
	Topic    string `json:"topic"`
	Service  string `json:"service"`
	Messages int    `json:"messages"`
	// Refusal says why they cannot be sent, as to a topic that is missing.
	Refusal string `json:"refusal,omitempty"`

	Group string `json:"group,omitempty"`
	// GroupState is running, down or unknown.
	GroupState string `json:"groupState"`
	// OtherGroups receive the resends too. If Targeted, those that honour the target header skip them.
	OtherGroups []string `json:"otherGroups"`
	Targeted    bool     `json:"targeted"`
	// RepeatingGroups are those of them that are not known to skip the resends.
	RepeatingGroups []string `json:"repeatingGroups,omitempty"`

	// TooLarge counts the messages that do not fit SizeLimit, even compressed.
	SizeLimit int `json:"sizeLimit,omitempty"`
	TooLarge  int `json:"tooLarge"`
	// Stale counts the messages that would overwrite a newer record with their key.
	Compacted bool `json:"compacted"`
	Stale     int  `json:"stale"`

	// Copies counts the messages of which only a report's copy is stored, which may differ from the original.
	Copies int `json:"copies"`
	// Incomplete counts the errors that hold no message. Each is sent only if it can be read from its topic.
	Incomplete int `json:"incomplete"`
	// Unconfirmed counts those whose report does not show that the record at its position is the one that failed.
	Unconfirmed int `json:"unconfirmed"`
	// Unknown has a sentence for each thing that could not be found out.
	Unknown []string `json:"unknown"`
}

// Preflight checks the resend of one error.
func (o Operator) Preflight(ctx context.Context, id uuid.UUID) (Preflight, error) {
	if _, err := o.load(ctx, id, false, access.View); err != nil {
		return Preflight{}, err
	}
	return o.preflight(ctx, p.Is(p.ID, id), nil)
}

// OperationPreflight checks the resends that an operation has still to make.
func (o Operator) OperationPreflight(ctx context.Context, id uuid.UUID) (Preflight, error) {
	op, err := o.visibleOperation(ctx, id)
	switch {
	case err != nil:
		return Preflight{}, err
	case op.Action != es.ActionResend:
		return Preflight{}, conflict("This operation sends nothing.")
	case op.State == es.OperationCollecting:
		return Preflight{}, conflict("This operation is still looking for its errors. Ask again once it is unconfirmed.")
	}
	return o.preflight(ctx, p.Condition{Field: p.ID, Comparison: p.PendingIn, Values: []any{id}}, nil)
}

// preflight checks the errors' own messages, or the edited one in their place.
func (d *Backend) preflight(ctx context.Context, which p.Condition, edited *es.Record) (Preflight, error) {
	filter := p.Filter{which, p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)}
	by := []p.Field{p.Cluster, p.Topic, p.Service, p.ConsumerGroup, p.Format}
	tallies, err := d.Store.Count(ctx, p.CountQuery{Filter: filter, By: by})
	slices.SortFunc(tallies, func(a, b p.Tally) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.Values, b.Values))
	})
	result, problems := Preflight{Destinations: make([]Destination, len(tallies))}, make([]error, len(tallies))
	asking, cancel := context.WithTimeout(ctx, preflightTime)
	defer cancel()
	var checks sync.WaitGroup
	inspector, turns := &resending.Preflight{Clusters: d.Sender.Clusters}, make(chan struct{}, 4)
	for i, tally := range tallies {
		result.Messages += int(tally.Count)
		c := check{Backend: d, kafka: inspector, Destination: &result.Destinations[i], filter: slices.Clone(filter), edited: edited}
		for j, field := range by {
			c.filter = append(c.filter, p.Is(field, tally.Values[j]))
		}
		*c.Destination = Destination{
			Cluster: tally.Values[0], Topic: tally.Values[1], Service: tally.Values[2], Messages: int(tally.Count), GroupState: "unknown", OtherGroups: []string{}, Unknown: []string{},
		}
		turns <- struct{}{}
		checks.Go(func() {
			problems[i] = c.run(ctx, asking)
			<-turns
		})
	}
	checks.Wait()
	return result, cmp.Or(err, errors.Join(problems...))
}

// check fills in one Destination.
type check struct {
	Backend *Backend
	kafka   *resending.Preflight
	*Destination
	filter p.Filter
	edited *es.Record
}

func (c check) unknown(what string, cause error) bool {
	if cause != nil {
		c.Unknown = append(c.Unknown, text.Clean(fmt.Sprintf("It is unknown %s: %v.", what, cause)))
	}
	return cause != nil
}

// run reads the Store under ctx, and asks Kafka under asking.
func (c check) run(ctx, asking context.Context) error {
	sample, err := c.Backend.Store.Find(ctx, p.Query{Filter: c.filter, Limit: 1, Content: true})
	if err != nil || len(sample) == 0 {
		return err
	}
	e, sender := sample[0], c.Backend.Sender
	topic, errHook := sender.Router.Topic(e)
	cluster, errCluster := c.kafka.Clusters.Named(c.Cluster)
	c.Topic, c.Group, c.Targeted = topic, sender.Router.Group(e), e.Targeted && c.Service != ""
	if err := cmp.Or(errHook, errCluster, sender.Topics.Check(topic)); err != nil {
		c.Refusal = fmt.Sprintf("They cannot be sent: %v.", err)
		return nil
	}
	if err := c.countCopies(ctx, asking, e.Format); err != nil {
		return err
	}
	if err := cluster.CheckTopic(asking, topic); errors.Is(err, broker.ErrNoTopic) {
		c.Refusal = fmt.Sprintf("Topic %s is missing.", topic)
		return nil
	} else if c.unknown("whether the topic is there", err) {
		return nil
	}
	if why := sender.Router.Unwatchable(e); why != "" {
		c.Unknown = append(c.Unknown, "The outcomes will be unknown. "+why)
	}
	c.checkGroups(asking, e)
	return cmp.Or(c.checkSizes(ctx, asking), c.checkKeys(ctx, asking, topic == e.Event.Topic))
}

// countCopies reads on past the limits of each, but leaves the other checks half of the time.
func (c check) countCopies(ctx, asking context.Context, format string) error {
	deadline, _ := asking.Deadline()
	// Only its value tells whether a jEAP copy holds a message.
	query := p.Query{Filter: c.filter, Content: format == jeap.Format, Limit: 2000, MaxBytes: 8 << 20}
	for n := 0; n < c.Messages; {
		if n > 0 && time.Until(deadline) < preflightTime/2 {
			c.unknown("how many are copies or hold no message", fmt.Errorf("only %d were looked at", n))
			break
		}
		errs, err := c.Backend.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		for _, e := range errs {
			e = identity.CorrectStoredCopy(e)
			switch {
			case e.Event.Incomplete:
				c.Incomplete++
			case identity.IsCopy(e):
				c.Copies++
			case identity.IsUnconfirmed(e):
				c.Unconfirmed++
			}
		}
		n, query.After.ID = n+len(errs), errs[len(errs)-1].ID
	}
	return nil
}

func (c check) checkGroups(ctx context.Context, e es.Error) {
	if groups, err := c.kafka.Groups(ctx, c.Cluster); c.Group != "" && !c.unknown("whether the group is running", err) {
		if c.GroupState = "down"; groups[c.Group].Running {
			c.GroupState = "running"
		} else if _, listed := groups[c.Group]; !listed {
			// Kafka leaves out of its list what may not be described.
			if _, err := c.kafka.Clusters[c.Cluster].Positions(ctx, c.Group, c.Topic); c.unknown("whether the group is running, and so the outcomes will be", err) {
				c.GroupState = "unknown"
			}
		}
	}
	others, repeating, err := c.Backend.Sender.OtherGroups(ctx, e, c.Topic)
	c.unknown("which other groups read the topic", err)
	c.OtherGroups, c.RepeatingGroups = append(c.OtherGroups, others...), repeating
}

// each shows the matching errors, with their content, until the limit or the time is reached. It returns their number.
func (c check) each(ctx, asking context.Context, show func([]es.Error), only ...p.Condition) (n int, all bool, _ error) {
	query := p.Query{Filter: slices.Concat(c.filter, only), Content: true, Limit: batchSize, MaxBytes: 8 << 20}
	for size := 0; n < inspected && size < inspectedBytes && asking.Err() == nil; {
		errs, err := c.Backend.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return n, true, err
		}
		errs = mapped(errs, c.asSent)
		show(errs)
		for _, e := range errs {
			size += e.Event.Size()
		}
		n, query.After.ID = n+len(errs), errs[len(errs)-1].ID
	}
	return n, n >= c.Messages, nil
}

// asSent returns the error with the value and the headers that its resend would have.
func (c check) asSent(e es.Error) es.Error {
	e = identity.CorrectStoredCopy(e)
	if c.edited != nil {
		e.Event.Value, e.Event.Headers = c.edited.Value, c.edited.Headers
	}
	return e
}

func (c check) checkSizes(ctx, asking context.Context) error {
	const what = "whether all fit the topic's size limit"
	limit, err := c.kafka.SizeLimit(asking, c.Cluster, c.Topic)
	if c.unknown(what, err) || limit == 0 {
		return nil
	}
	c.SizeLimit = limit
	var large []p.Condition
	if c.edited == nil {
		large = append(large, p.From(p.Size, c.SizeLimit-1024))
	}
	n, all, err := c.each(ctx, asking, func(errs []es.Error) {
		for _, e := range errs {
			marked := identity.ResendMark{ID: e.ID.String(), TargetService: c.Service, Sender: c.Backend.Sender.Name}.Add(e.Event.Record)
			if compressedSize(marked)+batchOverhead > c.SizeLimit {
				c.TooLarge++
			}
		}
	}, large...)
	if !all {
		c.unknown(what, fmt.Errorf("only %d of the large ones were looked at", n))
	}
	return err
}

func compressedSize(r es.Record) int {
	var compressed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = w.Write(slices.Concat(r.Key, r.Value))
	for _, h := range r.Headers {
		_, _ = w.Write(append([]byte(h.Key), h.Value...))
	}
	_ = w.Close()
	return compressed.Len()
}

func (c check) checkKeys(ctx, asking context.Context, toOrigin bool) (err error) {
	const what = "whether a newer record with the same key would be overwritten"
	if c.Compacted, err = c.kafka.Compacted(asking, c.Cluster, c.Topic); c.unknown(what, err) || !c.Compacted || !toOrigin {
		return nil
	}
	var records []es.Record
	n, all, err := c.each(ctx, asking, func(errs []es.Error) {
		for _, e := range errs {
			records = append(records, e.Event.Record)
		}
	})
	var doubt error
	if !all {
		doubt = fmt.Errorf("only %d were looked at", n)
	}
	for _, found := range c.kafka.Stale(asking, c.Cluster, records) {
		if doubt = cmp.Or(doubt, found.Err); found.Stale {
			c.Stale++
		}
	}
	c.unknown(what, doubt)
	return err
}
