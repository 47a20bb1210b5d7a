package gormstore

import (
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
)

type errorRow struct {
	ID, GroupID, MergedFrom, RuleID, FirstID, PreviousID, TaskID, OperationID id
	ReportKey, OriginalKey, MessageKey, LandingKey, ContentKey, KeyDigest     id
	Version                                                                   int64

	CreatedAt                                                                    instant `gorm:"autoCreateTime:false"`
	FailedAt, DueAt, ResolvedAt, RecordTime, ResentAt, RefusedSince, PublishedAt instant
	ResendRecordTime, FirstRecordTime, FirstFailedAt                             instant

	RecordOffset, ResendOffset, FirstOffset, OvertakenBy int64
	RecordPartition, ResendPartition                     int32
	Attempt, Retries, Setbacks                           small
	ContentSize                                          int
	Incomplete, Erased, Targeted                         bool

	State, Format, Cluster, Topic, MessageType, MessageID, Publisher string
	Service, ConsumerGroup, Temporality, Code, StackHash, TraceID    string
	Message, Description, Escalation, ClosingReason, SetbackReason   string
	ResendTopic, ResendGroup, OutcomeNote                            string
	Outcome, ResendTopicID, DeadLetter, OrderPlace                   nullableText
	Warnings, DropHeaders                                            list
}

func newErrorRow(e errorstate.Error) errorRow {
	return errorRow{
		ID: id(e.ID), GroupID: id(e.GroupID), FirstID: id(e.FirstID), PreviousID: id(e.PreviousID), TaskID: id(e.TaskID),
		ReportKey: id(e.Keys.Report), OriginalKey: id(e.Keys.Original), MessageKey: id(e.Keys.Message),
		LandingKey: id(e.Keys.Landing), ContentKey: id(e.Keys.Content), KeyDigest: id(e.Keys.RecordKey),
		FirstOffset: e.FirstOffset, Erased: e.Erased, ContentSize: e.Event.Size() + len(e.Failure.StackTrace),
		Version: e.Version, State: string(e.State), Format: e.Format, Targeted: e.Targeted, Warnings: listOf(e.Warnings),
		Escalation: e.Escalation, ClosingReason: e.ClosingReason, Attempt: small(e.Attempt), Retries: small(e.Retries),
		CreatedAt: instant(e.CreatedAt), DueAt: instant(e.DueAt), ResolvedAt: instant(e.ResolvedAt), DeadLetter: nullableText(e.DeadLetter),
		OrderPlace: nullableText(e.Failure.Order), OvertakenBy: e.OvertakenBy, MergedFrom: id(e.MergedFrom), RuleID: id(e.RuleID),
		FirstRecordTime: instant(e.FirstTimestamp), FirstFailedAt: instant(e.FirstFailedAt), DropHeaders: listOf(e.DropHeaders),

		Cluster: e.Event.Cluster, Topic: e.Event.Topic, RecordPartition: e.Event.Partition, RecordOffset: e.Event.Offset,
		RecordTime: instant(e.Event.Timestamp), MessageType: e.Event.Type, MessageID: e.Event.ID, Incomplete: e.Event.Incomplete,
		Publisher: e.Event.Publisher, PublishedAt: instant(e.Event.PublishedAt),

		Service: e.Failure.Service, ConsumerGroup: e.Failure.ConsumerGroup, Temporality: string(e.Failure.Temporality),
		Code: e.Failure.Code, Message: e.Failure.Message, Description: e.Failure.Description,
		StackHash: e.Failure.StackHash, TraceID: e.Failure.TraceID, FailedAt: instant(e.Failure.FailedAt),

		ResentAt: instant(e.Resend.SentAt), ResendPartition: e.Resend.Partition, ResendOffset: e.Resend.Offset, ResendTopic: e.Resend.Topic,
		ResendGroup: e.Resend.ConsumerGroup, OperationID: id(e.Resend.OperationID),
		Outcome: nullableText(e.Resend.Outcome), OutcomeNote: e.Resend.Note,
		ResendTopicID: nullableText(e.Resend.TopicID), ResendRecordTime: instant(e.Resend.Timestamp),
		Setbacks: small(e.Setback.Count), SetbackReason: e.Setback.Reason, RefusedSince: instant(e.Setback.RefusedSince),
	}
}

func (r errorRow) toError() errorstate.Error {
	return errorstate.Error{
		ID: uuid.UUID(r.ID), GroupID: uuid.UUID(r.GroupID), FirstID: uuid.UUID(r.FirstID), PreviousID: uuid.UUID(r.PreviousID),
		TaskID: uuid.UUID(r.TaskID), Version: r.Version, State: errorstate.State(r.State), MergedFrom: uuid.UUID(r.MergedFrom),
		Format: r.Format, Targeted: r.Targeted, Warnings: r.Warnings.texts(), RuleID: uuid.UUID(r.RuleID),
		Escalation: r.Escalation, ClosingReason: r.ClosingReason, Attempt: int(r.Attempt), Retries: int(r.Retries),
		FirstOffset: r.FirstOffset, Erased: r.Erased, DeadLetter: string(r.DeadLetter), OvertakenBy: r.OvertakenBy,
		FirstTimestamp: time.Time(r.FirstRecordTime), FirstFailedAt: time.Time(r.FirstFailedAt), DropHeaders: r.DropHeaders.texts(),
		CreatedAt: time.Time(r.CreatedAt), DueAt: time.Time(r.DueAt), ResolvedAt: time.Time(r.ResolvedAt),
		Keys: errorstate.Keys{
			Report: uuid.UUID(r.ReportKey), Original: uuid.UUID(r.OriginalKey), Message: uuid.UUID(r.MessageKey),
			Landing: uuid.UUID(r.LandingKey), Content: uuid.UUID(r.ContentKey), RecordKey: uuid.UUID(r.KeyDigest),
		},
		Event: errorstate.CausingEvent{
			Record: errorstate.Record{
				Topic: r.Topic, Partition: r.RecordPartition, Offset: r.RecordOffset, Timestamp: time.Time(r.RecordTime),
			},
			Cluster: r.Cluster, Type: r.MessageType, ID: r.MessageID,
			Publisher: r.Publisher, PublishedAt: time.Time(r.PublishedAt), Incomplete: r.Incomplete,
		},
		Failure: errorstate.Failure{
			Service: r.Service, ConsumerGroup: r.ConsumerGroup, Temporality: errorstate.Temporality(r.Temporality),
			Code: r.Code, Message: r.Message, Description: r.Description,
			StackHash: r.StackHash, TraceID: r.TraceID, FailedAt: time.Time(r.FailedAt), Order: string(r.OrderPlace),
		},
		Resend: errorstate.Resend{
			SentAt: time.Time(r.ResentAt), Topic: r.ResendTopic, Partition: r.ResendPartition, Offset: r.ResendOffset,
			ConsumerGroup: r.ResendGroup, OperationID: uuid.UUID(r.OperationID),
			Outcome: errorstate.Outcome(r.Outcome), Note: r.OutcomeNote,
			TopicID: string(r.ResendTopicID), Timestamp: time.Time(r.ResendRecordTime),
		},
		Setback: errorstate.Setback{Count: int(r.Setbacks), Reason: r.SetbackReason, RefusedSince: time.Time(r.RefusedSince)},
	}
}

type groupRow struct {
	Pinned                                                        bool
	ID, Alias, MergedInto                                         id
	Service, MessageType, Code, Fingerprint, Title, Ticket, Notes string
	Version, EditedVersion                                        int64
	ClosedAt                                                      instant
	CreatedAt                                                     instant `gorm:"autoCreateTime:false"`
}

func newGroupRow(g errorstate.Group) groupRow {
	return groupRow{
		ID: id(g.ID), Alias: id(g.Alias), Service: g.Service, MessageType: g.MessageType, Code: g.Code, Fingerprint: g.Fingerprint,
		Title: g.Title, Ticket: g.Ticket, Notes: g.Notes, MergedInto: id(g.MergedInto), Pinned: g.Pinned,
		CreatedAt: instant(g.CreatedAt), ClosedAt: instant(g.ClosedAt), Version: g.Version, EditedVersion: g.EditedVersion,
	}
}

func (r groupRow) toGroup() errorstate.Group {
	return errorstate.Group{
		ID: uuid.UUID(r.ID), Alias: uuid.UUID(r.Alias), Service: r.Service, MessageType: r.MessageType,
		Code: r.Code, Fingerprint: r.Fingerprint,
		Title: r.Title, Ticket: r.Ticket, Notes: r.Notes, MergedInto: uuid.UUID(r.MergedInto), Pinned: r.Pinned,
		CreatedAt: time.Time(r.CreatedAt), ClosedAt: time.Time(r.ClosedAt), Version: r.Version, EditedVersion: r.EditedVersion,
	}
}

type auditRow struct {
	ID, ErrorID, GroupID, OperationID id
	CreatedAt                         instant `gorm:"autoCreateTime:false"`
	Service, Action, UserName, Detail string
	Identity                          list
}

func newAuditRow(a errorstate.AuditEntry) auditRow {
	var identity list
	if i := a.Identity; i != (errorstate.Identity{}) {
		identity = listOf([]string{i.Context, i.Subject, i.ExtID, i.GivenName, i.FamilyName})
	}
	return auditRow{
		ID: id(a.ID), ErrorID: id(a.ErrorID), GroupID: id(a.GroupID), OperationID: id(a.OperationID), CreatedAt: instant(a.At),
		Service: a.Service, Action: string(a.Action), UserName: a.User, Identity: identity, Detail: a.Detail,
	}
}

func (r auditRow) toEntry() errorstate.AuditEntry {
	var identity errorstate.Identity
	if i := r.Identity.texts(); len(i) >= 5 {
		identity = errorstate.Identity{Context: i[0], Subject: i[1], ExtID: i[2], GivenName: i[3], FamilyName: i[4]}
	}
	return errorstate.AuditEntry{
		ID: uuid.UUID(r.ID), ErrorID: uuid.UUID(r.ErrorID), GroupID: uuid.UUID(r.GroupID), OperationID: uuid.UUID(r.OperationID),
		At:      time.Time(r.CreatedAt),
		Service: r.Service, Action: errorstate.Action(r.Action), User: r.UserName, Identity: identity, Detail: r.Detail,
	}
}
