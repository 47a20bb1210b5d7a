package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	maxPauseLength = 30 * 24 * time.Hour
	maxPauses      = 200
)

// Hold is a group whose automatic resends keep failing, and are therefore sent one at a time.
type Hold struct {
	GroupID uuid.UUID `json:"groupId"`
	Service string    `json:"service"`
	Since   time.Time `json:"since"`
	Probes  int       `json:"probes"`
	// NextProbe is missing while a probe is under way.
	NextProbe   time.Time `json:"nextProbe,omitzero"`
	EscalatesAt time.Time `json:"escalatesAt"`
}

// Pause is an operator's stop to automatic resends.
type Pause = resending.Pause

// Holds lists the holds and pauses, oldest first.
type Holds struct {
	Holds  []Hold  `json:"holds"`
	Pauses []Pause `json:"pauses"`
	// UnknownServices are the paused ones that have no error. That can be intended, or a typing error.
	UnknownServices []string `json:"unknownServices,omitempty"`
}

func noHolds() Holds { return Holds{Holds: []Hold{}, Pauses: []Pause{}} }

// Of returns those that concern one group.
func (all Holds) Of(group uuid.UUID, service string) Holds {
	return Holds{
		Holds:  slices.DeleteFunc(slices.Clone(all.Holds), func(h Hold) bool { return h.GroupID != group }),
		Pauses: slices.DeleteFunc(slices.Clone(all.Pauses), func(pause Pause) bool { return !pause.Covers(group, service) }),
	}
}

// Holds returns the holds and pauses that concern the operator's services.
func (o Operator) Holds(ctx context.Context) (Holds, error) {
	all := noHolds()
	if err := o.Require(access.View); err != nil {
		return all, err
	}
	stored, err := resending.LoadHolds(ctx, o.Store)
	for group, h := range stored.Holds {
		if o.May(access.View, h.Service) {
			all.Holds = append(all.Holds, Hold{group, h.Service, h.Since, h.Probes, h.NextProbe, h.Since.Add(o.Sender.Gate.Limit)})
		}
	}
	slices.SortFunc(all.Holds, func(a, b Hold) int { return a.Since.Compare(b.Since) })
	for _, pause := range stored.Pauses {
		if o.Now().Before(pause.Until) && o.mayView(pause) {
			pause.Reason = o.maskText(pause.Reason, pause.Service)
			all.Pauses = append(all.Pauses, pause)
		}
	}
	for _, pause := range all.Pauses {
		if pause.Service != "" && pause.GroupID == uuid.Nil && err == nil {
			var known []string
			known, err = o.knownValues(ctx, nil, p.Service, pause.Service)
			if !slices.ContainsFunc(known, func(service string) bool { return pause.Covers(uuid.Nil, service) }) {
				all.UnknownServices = append(all.UnknownServices, pause.Service)
			}
		}
	}
	return all, err
}

// mayView goes by Covers, since a pause may spell its service in another letter case.
func (o Operator) mayView(pause Pause) bool {
	services, all := o.Scope(access.View)
	covered := func(service string) bool { return pause.Covers(pause.GroupID, service) }
	return all || (pause.Service != "" || pause.GroupID == uuid.Nil) && slices.ContainsFunc(services, covered)
}

// EndHold lets a group's resends go again, gradually. If they keep failing, it is held again.
func (o Operator) EndHold(ctx context.Context, id uuid.UUID) error {
	g, err := o.loadGroup(ctx, id, access.Resend)
	if err != nil {
		return err
	}
	return o.changeHolds(ctx, es.ActionEndHold, func(holds *resending.Holds) (Pause, error) {
		if _, held := holds.Holds[g.ID]; !held {
			return Pause{}, conflict("This problem is not on hold any more.")
		}
		holds.Release(g.ID, o.Now())
		return Pause{GroupID: g.ID, Service: g.Service}, nil
	})
}

// PauseRequest names a problem, or a service, or neither for all.
type PauseRequest struct {
	GroupID *uuid.UUID `json:"groupId,omitempty"`
	Service *string    `json:"service,omitempty"`
	Reason  string     `json:"reason"`
	// For is a duration of up to 30d. Default: 1h.
	For string `json:"for,omitempty"`
}

// Pause stops automatic resends for a time, beside any other pause. Operators can still resend.
func (o Operator) Pause(ctx context.Context, r PauseRequest) (pause Pause, err error) {
	pause = Pause{ID: uuid.Must(uuid.NewV7()), User: text.Name(o.Name)}
	if r.GroupID != nil {
		pause.GroupID = *r.GroupID
	}
	if r.Service != nil {
		pause.Service = Trim(*r.Service)
	}
	// A script's unset variable must not pause every service.
	if r.GroupID != nil && pause.GroupID == uuid.Nil || r.Service != nil && pause.Service == "" {
		return pause, invalid("The service or the groupId is empty. Give it a value, or leave both out to pause all services.")
	}
	if pause.GroupID != uuid.Nil {
		var g es.Group
		g, err = o.loadGroup(ctx, pause.GroupID, access.Resend)
		pause.GroupID, pause.Service = g.ID, g.Service
	} else {
		pause.Service, err = o.pausedService(ctx, pause)
	}
	if err != nil {
		return pause, err
	}
	pause.Reason, err = checkReason(r.Reason, true)
	length, errLength := text.Duration(cmp.Or(strings.TrimSpace(r.For), "1h"))
	if errLength != nil || length <= 0 || length > maxPauseLength {
		err = cmp.Or(err, invalid("%q is no length for a pause. Write one such as 30m, 4h or 2d, up to 30d.", text.Name(r.For)))
	}
	pause.Until = o.Now().Add(length)
	if err := cmp.Or(o.mayPause(pause), err); err != nil {
		return pause, err
	}
	shown := pause
	shown.Reason = o.maskText(pause.Reason, pause.Service)
	return shown, o.changeHolds(ctx, es.ActionPauseResends, func(holds *resending.Holds) (Pause, error) {
		holds.Pauses = append(holds.Pauses, pause)
		if len(holds.Pauses) > maxPauses {
			return pause, conflict("There are %d pauses already. End some, or pause a whole service.", maxPauses)
		}
		return pause, nil
	})
}

// pausedService returns the named service as errors or the operator's permissions spell it.
func (o Operator) pausedService(ctx context.Context, pause Pause) (string, error) {
	known, all := o.Scope(access.Resend)
	err := cmp.Or(o.Require(access.Resend), CheckLength("service", pause.Service, text.MaxName))
	if all && err == nil {
		known, err = o.knownValues(ctx, nil, p.Service, pause.Service)
	}
	return spellingsOf(pause.Service, known)[0], err
}

func (o Operator) mayPause(pause Pause) error {
	if _, all := o.Scope(access.Resend); !all && (pause.Service == "" || !o.May(access.Resend, pause.Service)) {
		return Refuse(Forbidden, "This needs the permission %q for %s.", access.Resend, cmp.Or(pause.Service, "all services"))
	}
	return nil
}

// EndPause ends a pause before its time.
func (o Operator) EndPause(ctx context.Context, id uuid.UUID) error {
	return o.changeHolds(ctx, es.ActionEndPause, func(holds *resending.Holds) (Pause, error) {
		i := slices.IndexFunc(holds.Pauses, func(pause Pause) bool { return pause.ID == id })
		if i < 0 {
			return Pause{}, cmp.Or(o.Require(access.Resend), notFound("pause"))
		}
		pause := holds.Pauses[i]
		holds.Pauses, pause.Reason = slices.Delete(holds.Pauses, i, i+1), ""
		return pause, o.mayPause(pause)
	})
}

// changeHolds stores a change and audits it, with the group, the service and the reason of the Pause that change returns.
func (o Operator) changeHolds(ctx context.Context, name es.Action, change func(*resending.Holds) (Pause, error)) error {
	var subject Pause
	err := resending.ChangeHolds(ctx, o.Store, func(holds *resending.Holds) (_ bool, err error) {
		subject, err = change(holds)
		return true, err
	})
	if err != nil {
		return err
	}
	entry := o.auditEntry(name, es.Error{}, "")
	entry.GroupID, entry.Service = subject.GroupID, subject.Service
	if subject.Reason != "" {
		entry.Detail = fmt.Sprintf("%s (until %s)", subject.Reason, subject.Until.UTC().Format(time.RFC3339))
	}
	_, err = o.Store.Add(ctx, p.Batch{Audit: []es.AuditEntry{entry}})
	return err
}
