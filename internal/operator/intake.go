package operator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
)

// IntakeStatus says whether the error topics are being read.
type IntakeStatus struct {
	// Reading means that there is neither an obstacle nor a stall.
	Reading   bool              `json:"reading"`
	Obstacles []intake.Obstacle `json:"obstacles"`
	// Lag is missing if Kafka does not answer.
	Lag    *int64         `json:"lag,omitempty"`
	Stalls []intake.Stall `json:"stalls"`
	// Losses are those of the last 30 days, newest first.
	Losses []intake.Loss `json:"losses"`
	// KafkaSilent means that Kafka did not answer in time just now, so that Reading may be out of date.
	KafkaSilent bool `json:"kafkaSilent,omitempty"`

	deadLetters *int64
}

// OpenLosses counts those that nobody has acknowledged.
func (s IntakeStatus) OpenLosses() (n int) {
	for _, loss := range s.Losses {
		if loss.Open() {
			n++
		}
	}
	return n
}

func (b *Backend) intakeState() intake.SharedState {
	return intake.SharedState{Store: b.Store, Group: b.Sender.Name, Now: b.Now}
}

// IntakeStatus returns intake's obstacles, stalls and losses.
func (o Operator) IntakeStatus(ctx context.Context) (IntakeStatus, error) {
	if err := o.requireForAllServices(access.View); err != nil {
		return IntakeStatus{}, err
	}
	return o.intakeStatus(ctx)
}

// intakeStatus waits only two seconds for Kafka, since operators need it most when Kafka is in trouble.
func (b *Backend) intakeStatus(ctx context.Context) (s IntakeStatus, _ error) {
	stalls, errStalls := b.intakeState().Stalls(ctx)
	losses, errLosses := b.intakeState().Losses(ctx)
	s = IntakeStatus{Obstacles: b.IntakeObstacles(), Lag: b.IntakeLag(), Stalls: stalls, Losses: losses}
	s.Reading = len(s.Obstacles)+len(stalls) == 0
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if waiting, err := b.waitingLetters(ctx); err == nil {
		s.deadLetters = new(waiting.count())
	} else if ctx.Err() != nil && Is(err, Unavailable) {
		s.KafkaSilent, s.Lag = true, nil
	}
	return s, cmp.Or(errStalls, errLosses)
}

// AcknowledgeLoss ends the warning about a loss. It stays on the list until it ages out.
func (o Operator) AcknowledgeLoss(ctx context.Context, id uuid.UUID) error {
	if err := o.requireForAllServices(access.Close); err != nil {
		return err
	}
	losses, err := o.intakeState().Losses(ctx)
	loss, err := one(slices.DeleteFunc(losses, func(l intake.Loss) bool { return l.ID != id }), err, "loss")
	if err != nil || !loss.Open() {
		return err
	}
	if err := o.audit(ctx, es.ActionAcknowledgeLoss, es.Error{}, loss.String()); err != nil {
		return err
	}
	return o.intakeState().Acknowledge(ctx, id, text.Name(o.Name))
}
