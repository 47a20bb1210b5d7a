package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	// preflightTime bounds the checks. What they have not reached by then is unknown.
	preflightTime = 8 * time.Second
	// These bound the messages of a destination whose size or key is looked at.
	inspected, inspectedBytes = 5000, 64 << 20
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
	// Queue means that the topic is a JMS queue, which is also the group.
	Queue bool `json:"queue,omitempty"`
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

	// TooLarge counts the messages that do not fit the topic or a request. SizeLimit is the topic's, unless only a request is exceeded.
	SizeLimit int `json:"sizeLimit,omitempty"`
	TooLarge  int `json:"tooLarge"`
	// Stale counts the messages that would overwrite a newer record with their key.
	Compacted bool `json:"compacted"`
	Stale     int  `json:"stale"`
	// Ordered means that order matters to the service. Overtaken then counts the messages that would undo a newer one,
	// and Behind those that have to wait for an earlier one which is not part of this resend.
	Ordered   bool `json:"ordered,omitempty"`
	Overtaken int  `json:"overtaken,omitempty"`
	Behind    int  `json:"behind,omitempty"`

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
	a, _ := ActionOf(op.Action)
	switch {
	case err != nil:
		return Preflight{}, err
	case !a.Sends:
		return Preflight{}, conflict("This operation sends nothing.")
	case op.State == es.OperationCollecting:
		return Preflight{}, conflict("This operation is still looking for its errors. Ask again once it is unconfirmed.")
	}
	var edit resending.Editor
	if o.mayEditAll(servicesOf(op)) == nil { // what a repair makes of a message could tell others what is masked
		edit, _ = o.editorOf(ctx, op, nil)
	}
	return o.preflight(ctx, p.InOperation(p.PendingIn, id), edit)
}

// preflight checks the errors' messages, as the Editor would change them.
func (b *Backend) preflight(ctx context.Context, which p.Condition, edit resending.Editor) (Preflight, error) {
	filter := p.Filter{which, p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)}
	by := []p.Field{p.Cluster, p.Topic, p.Service, p.ConsumerGroup, p.Format}
	tallies, err := b.Store.Count(ctx, p.CountQuery{Filter: filter, By: by})
	slices.SortFunc(tallies, func(a, b p.Tally) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.Values, b.Values))
	})
	check := b.Sender.Preflight.FreshOnly()
	result := Preflight{Destinations: make([]Destination, len(tallies))}
	brokerCtx, cancel := context.WithTimeout(ctx, preflightTime)
	defer cancel()
	var summaries errgroup.Group
	summaries.SetLimit(4)
	checkProducer := map[string]func() error{}
	for name, cluster := range b.Sender.Clusters {
		checkProducer[name] = sync.OnceValue(func() error { return cluster.CheckProducer(brokerCtx) })
	}
	for i, tally := range tallies {
		result.Messages += int(tally.Count)
		result.Destinations[i] = Destination{
			Cluster: tally.Values[0], Topic: tally.Values[1], Service: tally.Values[2], Messages: int(tally.Count),
			GroupState: "unknown", OtherGroups: []string{}, Unknown: []string{},
		}
		s := preflightSummary{&result.Destinations[i], b.Sender, check, slices.Clone(filter), edit, checkProducer[tally.Values[0]]}
		for j, field := range by {
			s.filter = append(s.filter, p.Is(field, tally.Values[j]))
		}
		summaries.Go(func() error { return s.fill(ctx, brokerCtx) })
	}
	return result, cmp.Or(summaries.Wait(), err)
}

// preflightSummary sums up, in one Destination, the findings for the errors that match the filter.
// Its methods read the Store under ctx, and ask the broker under brokerCtx.
type preflightSummary struct {
	*Destination
	sender *resending.Sender
	check  *resending.Preflight
	filter p.Filter
	edit   resending.Editor
	// checkProducer asks the cluster once for all its destinations.
	checkProducer func() error
}

// unknown notes the cause, and reports whether there is one.
func (s preflightSummary) unknown(what string, cause error) bool {
	if cause != nil {
		s.Unknown = append(s.Unknown, text.Clean(fmt.Sprintf("It is unknown %s: %v.", what, cause)))
	}
	return cause != nil
}

func (s preflightSummary) fill(ctx, brokerCtx context.Context) error {
	sample, err := s.sender.Store.Find(ctx, p.Query{Filter: s.filter, Limit: 1, Content: true})
	if err != nil || len(sample) == 0 {
		return err
	}
	e := sample[0]
	s.Queue = e.Format == broker.JMS
	s.Group, s.Targeted = s.sender.Router.Group(e), e.Targeted && s.Service != ""
	s.Topic, err = s.sender.Destination(e)
	if err != nil {
		s.Refusal = fmt.Sprintf("They cannot be sent: %v.", err)
		return nil
	}
	if err := s.countCopies(ctx, brokerCtx, e.Format); err != nil {
		return err
	}
	if !s.checkTopic(brokerCtx) || s.producerRefused() {
		return nil
	}
	if why := s.sender.Router.Unwatchable(e); why != "" {
		s.Unknown = append(s.Unknown, "The outcomes will be unknown. "+why)
	}
	s.addGroupState(brokerCtx)
	return cmp.Or(s.countTooLarge(ctx, brokerCtx), s.addFindings(ctx, brokerCtx, e))
}

// checkTopic reports whether the topic is there, and not known to be closed to us.
func (s preflightSummary) checkTopic(brokerCtx context.Context) bool {
	cluster := s.sender.Clusters[s.Cluster]
	err := cluster.CheckTopic(brokerCtx, s.Topic)
	if err == nil {
		err = cluster.CheckWrite(brokerCtx, s.Topic)
	}
	switch {
	case s.Queue && broker.Refused(err):
		s.Refusal = fmt.Sprintf("They cannot be sent: %v.", err)
	case errors.Is(err, broker.ErrNoTopic):
		s.Refusal = fmt.Sprintf("Topic %s is missing.", s.Topic)
	case broker.Forbidden(err):
		s.Refusal = fmt.Sprintf("The Kafka user may not write to topic %s. Grant it WRITE on the topic.", s.Topic)
	default:
		s.unknown("whether the topic is there", err)
	}
	return err == nil
}

// producerRefused reports whether the cluster takes no send at all. An observer needs no producer, and asks for none.
func (s preflightSummary) producerRefused() bool {
	if s.sender.ObserveOnly {
		return false
	}
	if err := s.checkProducer(); broker.Refused(err) {
		s.Refusal = text.Clean(fmt.Sprintf("They cannot be sent: %v.", err))
	} else {
		s.unknown("whether the cluster takes sends", err)
	}
	return s.Refusal != ""
}

// countCopies is bounded by time alone, and leaves half of that to the other checks.
func (s preflightSummary) countCopies(ctx, brokerCtx context.Context, format string) error {
	deadline, _ := brokerCtx.Deadline()
	// Only its value tells whether a jEAP copy holds a message.
	query := p.Query{Filter: s.filter, Content: format == jeap.Format, Limit: 2000, MaxBytes: 8 << 20}
	for n := 0; n < s.Messages; {
		if n > 0 && time.Until(deadline) < preflightTime/2 {
			s.unknown("how many are copies or hold no message", fmt.Errorf("only %d were looked at", n))
			break
		}
		errs, err := s.sender.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		for _, e := range errs {
			e = identity.CorrectStoredCopy(e)
			switch {
			case e.Event.Incomplete:
				s.Incomplete++
			case identity.IsCopy(e):
				s.Copies++
			case identity.IsUnconfirmed(e):
				s.Unconfirmed++
			}
		}
		n, query.After.ID = n+len(errs), errs[len(errs)-1].ID
	}
	return nil
}

func (s preflightSummary) addGroupState(brokerCtx context.Context) {
	if s.Group == "" {
		return
	}
	if queues, is := s.sender.Clusters[s.Cluster].(broker.Queues); is {
		if status, err := queues.Watch(brokerCtx, s.Topic); !s.unknown("what the outcomes will be", err) {
			s.GroupState = map[bool]string{true: "running", false: "down"}[status.Consumers > 0]
		}
		return
	}
	group, err := s.check.Group(brokerCtx, s.Cluster, s.Topic, s.Group)
	switch {
	case s.unknown("whether the group is running, and so the outcomes will be", err):
	case group.Running:
		s.GroupState = "running"
	case group.SelfAssigned:
		s.unknown("whether the group is running", errors.New("its consumers commit without joining it"))
	default:
		s.GroupState = "down"
	}
}

// messages returns those of the matching errors as they would be sent, until a limit or the time is reached.
func (s preflightSummary) messages(ctx, brokerCtx context.Context, only ...p.Condition) (found []resending.Message, all bool, _ error) {
	query := p.Query{Filter: slices.Concat(s.filter, only), Content: true, Limit: 500, MaxBytes: 8 << 20}
	for size := 0; len(found) < inspected && size < inspectedBytes && brokerCtx.Err() == nil; {
		errs, err := s.sender.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return found, true, err
		}
		for _, e := range errs {
			m := s.message(brokerCtx, e)
			found, size = append(found, m), size+m.Record.Size()
		}
		if err := jobs.Hold(ctx, size); err != nil {
			return nil, false, err
		}
		query.After.ID = errs[len(errs)-1].ID
	}
	return found, len(found) >= s.Messages, nil
}

func (s preflightSummary) message(ctx context.Context, e es.Error) resending.Message {
	e = identity.CorrectStoredCopy(e)
	e.Failure.Message, e.Failure.Description, e.Failure.StackTrace = "", "", "" // no check reads them, and they can be large
	m := resending.Message{Error: e, Record: identity.DropHeaders(e.Event.Record, e.DropHeaders)}
	_, _ = s.edit.Apply(ctx, &m) // the preview tells of those that cannot be changed
	return m
}

// addFindings sums up the checks that automatic resends get too. Unless keys matter, the sample stands for all the errors.
func (s preflightSummary) addFindings(ctx, brokerCtx context.Context, sample es.Error) error {
	plan := resending.Plan{Cluster: s.Cluster, Topic: s.Topic, Messages: []resending.Message{s.message(brokerCtx, sample)}}
	var groupsErr, keysErr, orderErr error
	s.Ordered = sample.Failure.Order != "" || s.check.ChecksOrder(sample)
	if s.Ordered || s.Topic == sample.Event.Topic && s.check.ChecksKeys(brokerCtx, s.Cluster, s.Topic) {
		messages, all, err := s.messages(ctx, brokerCtx)
		if err != nil {
			return err
		}
		if !all {
			keysErr = fmt.Errorf("only %d were looked at", len(messages))
		}
		if len(messages) > 0 {
			plan.Messages = messages
		}
	}
	if err := s.countBehind(ctx, plan.Messages); err != nil {
		return err
	}
	for _, found := range s.check.Check(brokerCtx, plan) {
		s.OtherGroups, s.RepeatingGroups = union(s.OtherGroups, found.OtherGroups), union(s.RepeatingGroups, found.RepeatingGroups)
		s.Compacted = found.Compacted
		if found.Stale {
			s.Stale++
		}
		if found.OvertakenBy > 0 {
			s.Overtaken++
		}
		groupsErr, keysErr = cmp.Or(groupsErr, found.GroupsErr), cmp.Or(found.PolicyErr, keysErr, found.StaleErr)
		orderErr = cmp.Or(orderErr, found.OrderErr)
	}
	s.unknown("for some whether they were overtaken", orderErr)
	s.unknown("which other groups read the topic", groupsErr)
	s.unknown("whether a newer record with the same key would be overwritten", keysErr)
	return nil
}

func (s preflightSummary) countBehind(ctx context.Context, messages []resending.Message) error {
	errs := mapped(messages, func(m resending.Message) es.Error { return m.Error })
	blockers, err := s.sender.Blockers(ctx, errs)
	own := map[uuid.UUID]bool{}
	for _, e := range errs {
		own[e.ID] = true
	}
	for _, blocker := range blockers {
		if !own[blocker.ID] {
			s.Behind++
		}
	}
	return err
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
