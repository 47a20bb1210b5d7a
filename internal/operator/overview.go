package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const steps = 48

// Series counts failures in equal steps of time, the last of which holds the present.
type Series struct {
	Start       time.Time `json:"start"`
	StepSeconds int64     `json:"stepSeconds"`
	Counts      []int64   `json:"counts"`
}

// subtract allows for a step that has begun between the two counts.
func (s Series) subtract(part Series) {
	shift := int((part.Start.Unix() - s.Start.Unix()) / s.StepSeconds)
	for i, n := range part.Counts {
		if at := i + shift; at >= 0 && at < len(s.Counts) {
			s.Counts[at] = max(s.Counts[at]-n, 0)
		}
	}
}

// series counts the failures within a window such as 24h, and returns them by the field's value.
func (o Operator) series(ctx context.Context, filter p.Filter, window string, by ...p.Field) (func(value string) Series, error) {
	length, err := text.Duration(cmp.Or(window, "24h"))
	if err != nil || length < time.Minute || length > 366*24*time.Hour {
		return nil, invalid("The window %q is not a duration from 1m to 366d.", text.Name(window))
	}
	step := int64(length.Seconds()) / steps
	first := o.Now().Unix()/step - steps + 1
	start := time.Unix(first*step, 0).UTC()
	tallies, err := o.Store.Count(ctx, p.CountQuery{
		Filter: append(p.Filter{p.From(p.FailedAt, start)}, filter...), By: by, Span: p.FailedAt, Bucket: time.Duration(step) * time.Second,
	})
	byValue := map[string][]p.Tally{}
	for _, tally := range tallies {
		value := strings.Join(tally.Values, "")
		byValue[value] = append(byValue[value], tally)
	}
	return func(value string) Series {
		s := Series{start, step, make([]int64, steps)}
		for _, tally := range byValue[value] {
			s.Counts[min(tally.Earliest.Unix()/step-first, steps-1)] += tally.Count // a service's clock can be ahead
		}
		return s
	}, err
}

// Overview is the state of all that the operator may see.
type Overview struct {
	// Team is set if one was asked for. All but the state of intake is then about its services.
	Team *Team `json:"team,omitempty"`

	Open     int64  `json:"open"`
	Retrying int64  `json:"retrying"`
	Failures Series `json:"failures"`
	// Waiting counts the messages that wait behind a failure of their key. They are no failures.
	Waiting int64 `json:"waiting"`

	// ObserveOnly means that the service sends nothing.
	ObserveOnly bool `json:"observeOnly"`
	// TaskBacklog counts the tasks that are still to be created or closed.
	TaskBacklog int64 `json:"taskBacklog"`
	// FailingResends counts the automatic resends that have not worked so far.
	FailingResends int64 `json:"failingResends"`
	// OverdueResends counts those that have waited too long for their outcome.
	OverdueResends int64 `json:"overdueResends"`
	Holds          Holds `json:"holds"`
	// Operations are those that are running, paused or halted.
	Operations []Operation `json:"operations"`
	// IntakeReading is false while failures may be missing, because intake has an obstacle or has stalled.
	IntakeReading bool `json:"intakeReading"`
	// KafkaSilent means that Kafka did not answer in time just now.
	KafkaSilent bool `json:"kafkaSilent,omitempty"`
	// IntakeObstacles hold only their cause and advice for an operator who is limited to some services.
	IntakeObstacles []intake.Obstacle `json:"intakeObstacles"`
	// IntakeLag and DeadLetters are missing if Kafka does not answer, or if the operator is limited to some services.
	IntakeLag   *int64 `json:"intakeLag,omitempty"`
	DeadLetters *int64 `json:"deadLetters,omitempty"`
	// StalledPartitions and OpenLosses sum up IntakeStatus. They are zero for an operator who is limited to some services.
	StalledPartitions int `json:"stalledPartitions"`
	OpenLosses        int `json:"openLosses"`
}

// Overview returns the counts, the failures over a window, and the service's own health. The team may be blank.
func (o Operator) Overview(ctx context.Context, window, team string) (v Overview, err error) {
	permitted, err := o.scope(access.View)
	if err == nil {
		v.Team, err = o.findTeam(ctx, team, access.View)
	}
	if err != nil {
		return v, err
	}
	scope := v.Team.narrow(permitted)
	waiting, errWaiting := o.Store.FindGroups(ctx, p.Query{Filter: append(scope, p.Is(p.Code, es.CodeWaiting))})
	series, err := o.series(ctx, scope, window)
	if err := cmp.Or(errWaiting, err); err != nil {
		return v, err
	}
	v.Failures, v.ObserveOnly = series(""), o.Sender.ObserveOnly
	if len(waiting) > 0 { // a Store counts faster without a condition on the problem
		if series, err = o.series(ctx, p.Filter{p.Is(p.GroupID, groupIDs(waiting)...)}, window); err != nil {
			return v, err
		}
		v.Failures.subtract(series(""))
	}
	overdue, errOverdue := o.outcomes(ctx, append(scope, p.Is(p.Outcome, es.OutcomeWaiting), p.Until(p.ResentAt, o.overdueBy(o.Now())))...)
	v.OverdueResends = int64(overdue.Waiting)
	var errOperations error
	v.Operations, errOperations = o.unfinishedOperations(ctx)
	v.Holds, err = o.Holds(ctx)
	if err == nil && v.Team != nil {
		err = o.dropOtherTeams(ctx, &v)
	}
	if err := cmp.Or(err, errOverdue, errOperations); err != nil {
		return v, err
	}
	live := p.Is(p.State, es.StatesWhere(func(s es.State) bool { return !s.Final() })...)
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: append(scope, live), By: []p.Field{p.State, p.Setbacks}})
	for _, tally := range tallies {
		state := es.State(tally.Values[0])
		if state.Open() {
			v.Open += tally.Count
		}
		if state.AwaitsTask() {
			v.TaskBacklog += tally.Count
		}
		if state == es.TemporaryRetryPending {
			v.Retrying += tally.Count
			if setbacks := tally.Values[1]; setbacks != "0" {
				v.FailingResends += tally.Count
			}
		}
	}
	if err == nil && len(waiting) > 0 {
		filter := p.Filter{p.Is(p.GroupID, groupIDs(waiting)...), p.Is(p.State, es.TemporaryRetryPending)}
		v.Waiting, err = o.count(ctx, p.CountQuery{Filter: filter})
		v.Retrying = max(v.Retrying-v.Waiting, 0)
	}
	if err != nil {
		return v, err
	}
	return v, o.addIntake(ctx, &v, len(permitted) > 0)
}

func (o Operator) addIntake(ctx context.Context, v *Overview, limited bool) error {
	status, err := o.intakeStatus(ctx)
	v.IntakeReading, v.IntakeObstacles, v.KafkaSilent = status.Reading, status.Obstacles, status.KafkaSilent
	if limited {
		for i, obstacle := range v.IntakeObstacles {
			v.IntakeObstacles[i] = intake.Obstacle{Cause: obstacle.Cause, Advice: obstacle.Advice}
		}
		v.IntakeObstacles = slices.Compact(v.IntakeObstacles)
		return err
	}
	v.IntakeLag, v.DeadLetters, v.StalledPartitions, v.OpenLosses = status.Lag, status.deadLetters, len(status.Stalls), status.OpenLosses()
	return err
}

// IntakeStarting reports whether intake's only obstacle is that it has just started.
func (v Overview) IntakeStarting() bool {
	return len(v.IntakeObstacles) == 1 && v.IntakeObstacles[0].Cause == intake.Starting
}
