package resending

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/database"
	p "github.com/ehs/ehs/persistence"
)

const holdsDocument = "holds"

// Holds lists all that holds resends back. All instances share it.
type Holds struct {
	Holds  map[uuid.UUID]Hold `json:"holds,omitempty"`
	Pauses []Pause            `json:"pauses,omitempty"`
	// Releases are the groups whose hold has ended within the evidenceTime, and when.
	Releases map[uuid.UUID]time.Time `json:"releases,omitempty"`
}

// Hold stops a group's automatic resends, but for one at a time.
type Hold struct {
	Service string    `json:"service"`
	Since   time.Time `json:"since"`
	// Evidence is when the resends began that led to it. Any later one that is consumed ends it.
	Evidence time.Time `json:"evidence"`
	// Copied means that it came with a merge, whose errors may still be on their way.
	Copied bool `json:"copied,omitempty"`
	Probes int  `json:"probes"`
	// NextProbe is zero while a probe is under way.
	NextProbe time.Time `json:"nextProbe,omitzero"`
	// Probe is the latest probe's error, Message its FirstID, and Tried when it was chosen.
	Tried   time.Time     `json:"tried,omitzero"`
	Probe   uuid.UUID     `json:"probe,omitzero"`
	Message uuid.UUID     `json:"message,omitzero"`
	Delay   time.Duration `json:"delay"`
}

// Pause is an operator's stop to the automatic resends of a group, of a service or, naming neither, of all.
type Pause struct {
	ID      uuid.UUID `json:"id"`
	GroupID uuid.UUID `json:"groupId,omitzero"`
	Service string    `json:"service,omitempty"`
	Reason  string    `json:"reason"`
	User    string    `json:"user"`
	Until   time.Time `json:"until"`
	// MergedFrom is the group that it was copied from, by a merge or its undoing.
	MergedFrom uuid.UUID `json:"mergedFrom,omitzero"`
}

// Covers reports whether the pause reaches a group of a service.
func (pause Pause) Covers(group uuid.UUID, service string) bool {
	return (pause.GroupID == uuid.Nil || pause.GroupID == group) && (pause.Service == "" || strings.EqualFold(pause.Service, service))
}

// LoadHolds returns the stored holds and pauses.
func LoadHolds(ctx context.Context, store p.Documents) (Holds, error) {
	return database.LoadDocument[Holds](ctx, store, holdsDocument)
}

// ChangeHolds saves them if change says so, and may call it again.
func ChangeHolds(ctx context.Context, store p.Documents, change func(*Holds) (bool, error)) error {
	_, err := database.ChangeDocument(ctx, store, holdsDocument, func(b *Holds) (bool, error) {
		if b.Holds == nil {
			b.Holds = map[uuid.UUID]Hold{}
		}
		if b.Releases == nil {
			b.Releases = map[uuid.UUID]time.Time{}
		}
		return change(b)
	})
	return err
}

// Pause returns the pause that covers a group of a service now, if there is one.
func (b Holds) Pause(group uuid.UUID, service string, now time.Time) (Pause, bool) {
	i := slices.IndexFunc(b.Pauses, func(pause Pause) bool { return now.Before(pause.Until) && pause.Covers(group, service) })
	if i < 0 {
		return Pause{}, false
	}
	return b.Pauses[i], true
}

// Stops reports whether the group's due resends are kept back.
func (b Holds) Stops(group uuid.UUID, service string, now time.Time) bool {
	_, held := b.Holds[group]
	_, paused := b.Pause(group, service, now)
	return held || paused
}

// Release ends a group's hold. Only resends from now on count towards another.
func (b *Holds) Release(group uuid.UUID, now time.Time) {
	delete(b.Holds, group)
	b.Releases[group] = now
}
