package deletion

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

// kind says what a clue's digest stands for, and so what else has to agree.
type kind string

const (
	// byID is an error's id, which its later attempts and its resend bear. It needs no more evidence.
	byID kind = "id"
	// byPosition needs the record's timestamp or bytes, since a topic that is recreated starts its offsets again.
	byPosition kind = "position"
	// byMessageID needs the same value, and counts only where a position is missing: producers reuse ids.
	byMessageID kind = "message id"
	// byResend is the content of a resend, whose failure may still come, from a service that names neither position nor id.
	byResend kind = "resend"
	// byBytes is a key and a value, for a dead letter, which may name no origin.
	byBytes kind = "bytes"
)

// clue is one way to tell that two errors hold the same message. Equal bytes alone are none: an order can be placed twice.
// Its JSON is stored as an erasure's evidence.
type clue struct {
	digest uuid.UUID
	// key and value are the message's. They are digested only when needed, which at intake is seldom.
	key, value []byte
	hasBytes   bool

	Kind kind `json:"kind"`
	// Timestamp is the record's, in milliseconds, or zero.
	Timestamp int64     `json:"timestamp,omitempty"`
	Bytes     uuid.UUID `json:"bytes,omitzero"`
	// Exact means that no framework can have serialized the bytes again.
	Exact       bool `json:"exact,omitempty"`
	HasPosition bool `json:"hasPosition,omitempty"`
	// Services are those that the erasure is limited to. Empty means all.
	Services []string `json:"services,omitempty"`
}

// digested returns the clue with a digest in place of its bytes.
func (c clue) digested() clue {
	if c.hasBytes {
		c.Bytes, c.key, c.value, c.hasBytes = identity.Bytes(c.key, c.value), nil, nil, false
	}
	return c
}

// matches compares two digested clues with one digest.
func (c clue) matches(other clue) bool {
	sameBytes := c.Bytes != uuid.Nil && c.Bytes == other.Bytes
	switch c.Kind {
	case byPosition:
		if c.Timestamp == 0 || other.Timestamp == 0 {
			return sameBytes
		}
		return c.Timestamp == other.Timestamp && (sameBytes || !c.Exact || !other.Exact)
	case byMessageID:
		return sameBytes && (!c.HasPosition || !other.HasPosition)
	}
	return true
}

// index holds digested clues, by digest.
type index map[uuid.UUID][]clue

// add leaves out the clues that bytes alone give, which do not make one stored error another's copy.
func (in index) add(clues []clue) {
	for _, c := range clues {
		if c.Kind != byResend && c.Kind != byBytes {
			in[c.digest] = append(in[c.digest], c)
		}
	}
}

// match reports whether one of the clues matches one in the index that counts.
func (in index) match(clues []clue, counts func(clue) bool) bool {
	for _, c := range clues {
		for _, known := range in[c.digest] {
			if counts(known) && known.matches(c.digested()) {
				return true
			}
		}
	}
	return false
}

func anyClue(clue) bool { return true }

// cluesOf returns those of an error with its content.
func cluesOf(e es.Error) []clue {
	clues := append(make([]clue, 0, 3), clue{digest: e.ID, Kind: byID})
	for _, earlier := range []uuid.UUID{e.FirstID, e.PreviousID} {
		if earlier != uuid.Nil && earlier != e.ID {
			clues = append(clues, clue{digest: earlier, Kind: byID})
		}
	}
	hasBytes := !e.Event.Incomplete
	addPosition := func(r es.Record) {
		if !r.HasPosition() {
			return
		}
		c := clue{
			digest: identity.Landing(e.Event.Cluster, r.Topic, r.Partition, r.Offset), Kind: byPosition,
			key: r.Key, value: r.Value, hasBytes: hasBytes, Exact: hasBytes && e.Format == failure.FormatNative,
		}
		if !r.Timestamp.IsZero() {
			c.Timestamp = r.Timestamp.UnixMilli()
		}
		clues = append(clues, c)
	}
	own := e.Event.Record
	addPosition(own)
	if e.FirstOffset != own.Offset {
		addPosition(es.Record{Topic: own.Topic, Partition: own.Partition, Offset: e.FirstOffset, Key: own.Key, Value: own.Value})
	}
	if r := e.Resend; !r.SentAt.IsZero() && r.Topic != "" {
		sent := cmp.Or(e.Edited, &own)
		addPosition(es.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: own.Key, Value: sent.Value,
		})
	}
	if e.Event.ID != "" && hasBytes { // without the key, which Watermill loses
		topic := own.Topic
		if e.Event.Cluster == broker.JMS { // each subscription of an address has a copy
			topic, _, _ = strings.Cut(topic, "::")
		}
		digest := identity.MessageID(e.Event.Cluster, topic, e.Event.ID)
		clues = append(clues, clue{digest: digest, Kind: byMessageID, value: own.Value, hasBytes: true, HasPosition: own.HasPosition()})
	}
	return clues
}

// cluesToKeep returns what is to outlive an error's content.
func cluesToKeep(e es.Error) []clue {
	clues := cluesOf(e)
	mayStillFail := e.Resend.Outcome == es.OutcomeWaiting || e.Resend.Outcome == es.OutcomeUnknown
	if mayStillFail && onlyBytesIdentify(e) {
		clues = append(clues, clue{digest: e.Keys.Content, Kind: byResend})
	}
	clues = append(clues, cluesOfBytes(e.Event.Record)...)
	if e.Edited != nil {
		clues = append(clues, cluesOfBytes(*e.Edited)...)
	}
	for i, c := range clues {
		clues[i] = c.digested()
	}
	return clues
}

// cluesOfReport returns those of an error that is not stored yet. The resend id may be zero.
func cluesOfReport(e es.Error, resendID uuid.UUID) []clue {
	clues := cluesOf(e)
	if resendID != uuid.Nil {
		clues = append(clues, clue{digest: resendID, Kind: byID})
	} else if e.PreviousID == uuid.Nil && onlyBytesIdentify(e) {
		clues = append(clues, clue{digest: e.Keys.Content, Kind: byResend})
	}
	return clues
}

// onlyBytesIdentify reports whether only its bytes tell the error's message from another.
func onlyBytesIdentify(e es.Error) bool {
	return !e.Event.HasPosition() && e.Event.ID == "" && e.Keys.Content != uuid.Nil
}

func cluesOfBytes(r es.Record) []clue {
	if len(r.Key)+len(r.Value) == 0 {
		return nil
	}
	return []clue{{digest: identity.Bytes(r.Key, r.Value), Kind: byBytes}}
}
