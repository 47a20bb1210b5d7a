package gormstore

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

type operationRow struct {
	ID                                                     id
	Action, State, UserName, Description, Reason, Obstacle string
	Services                                               list
	Collection                                             blob
	Rate, Total, Done, Skipped, Failed, CopiesLeft         int
	Tolerance, Wave, SentBefore, FailedBefore              int
	ResumedBy                                              string
	Retry, IncludeOvertaken                                bool
	Retries                                                int
	ApprovedBy                                             string
	Authors, Samples                                       list
	Repair                                                 blob
	TrialChanged, TrialSame, TrialUnfit                    int
	// ByService alternates services and their counts.
	ByService list
	CreatedAt instant `gorm:"autoCreateTime:false"`
	UpdatedAt instant `gorm:"autoUpdateTime:false"`
	Version   int64
}

func newOperationRow(o errorstate.Operation) operationRow {
	return operationRow{
		ID: id(o.ID), Action: string(o.Action), State: string(o.State), UserName: o.User, Description: o.Description, Reason: o.Reason,
		Obstacle: o.Obstacle, Services: listOf(o.Services), Collection: o.Collection, Rate: o.Rate,
		Total: o.Total, Done: o.Done, Skipped: o.Skipped, Failed: o.Failed, CopiesLeft: o.CopiesLeft,
		IncludeOvertaken: o.IncludeOvertaken, ApprovedBy: o.ApprovedBy, Authors: listOf(o.Authors), Repair: o.Repair,
		TrialChanged: o.Trial.Changed, TrialSame: o.Trial.Same, TrialUnfit: o.Trial.Unfit,
		Samples:   listOf(uuid.UUIDs(o.Trial.Samples).Strings()),
		ResumedBy: o.ResumedBy, Retry: o.Retry, Retries: o.Retries, ByService: listOfCounts(o.ByService),
		Tolerance: o.Guard.Tolerance, Wave: o.Guard.Wave, SentBefore: o.Guard.SentBefore, FailedBefore: o.Guard.FailedBefore,
		CreatedAt: instant(o.CreatedAt), UpdatedAt: instant(o.UpdatedAt), Version: o.Version,
	}
}

func (r operationRow) toOperation() errorstate.Operation {
	trial := errorstate.Trial{Changed: r.TrialChanged, Same: r.TrialSame, Unfit: r.TrialUnfit}
	for _, sample := range r.Samples.texts() {
		trial.Samples = append(trial.Samples, uuid.MustParse(sample))
	}
	return errorstate.Operation{
		ID: uuid.UUID(r.ID), Action: errorstate.Action(r.Action), State: errorstate.OperationState(r.State), User: r.UserName,
		Description: r.Description, Reason: r.Reason, Obstacle: r.Obstacle, Services: r.Services.texts(),
		Collection: r.Collection, Rate: r.Rate,
		Total: r.Total, Done: r.Done, Skipped: r.Skipped, Failed: r.Failed, CopiesLeft: r.CopiesLeft,
		IncludeOvertaken: r.IncludeOvertaken, ApprovedBy: r.ApprovedBy, Authors: r.Authors.texts(), Repair: r.Repair, Trial: trial,
		ResumedBy: r.ResumedBy, Retry: r.Retry, Retries: r.Retries, ByService: r.ByService.counts(),
		Guard:     errorstate.Guard{Tolerance: r.Tolerance, Wave: r.Wave, SentBefore: r.SentBefore, FailedBefore: r.FailedBefore},
		CreatedAt: time.Time(r.CreatedAt), UpdatedAt: time.Time(r.UpdatedAt), Version: r.Version,
	}
}

func listOfCounts(counts map[string]int) (l list) {
	for name, n := range counts {
		l = append(l, []byte(name), []byte(strconv.Itoa(n)))
	}
	return l
}

func (l list) counts() map[string]int {
	if len(l) == 0 {
		return nil
	}
	counts := map[string]int{}
	for pair := range slices.Chunk(l.texts(), 2) {
		counts[pair[0]], _ = strconv.Atoi(pair[1])
	}
	return counts
}

// itemRow has the id of the item's error as its ID.
type itemRow struct {
	OperationID, ID id
	Position        int64
	State, Reason   string
}

func (s *store) SaveOperation(ctx context.Context, change persistence.OperationChange) (saved bool, err error) {
	row := newOperationRow(change.Operation)
	row.Version++
	items := convert(change.Items, func(i errorstate.Item) itemRow {
		return itemRow{id(i.OperationID), id(i.ErrorID), i.Position, string(i.State), i.Reason}
	})
	err = s.transaction(ctx, "save an operation", func(tx *gorm.DB) (err error) {
		if row.Version == 1 {
			var n int
			n, err = insert(s, tx, s.operations, []operationRow{row}, skipDuplicates)
			saved = n == 1
		} else {
			saved, err = saveVersion(tx, s.operations, row, row.Version)
		}
		if !saved {
			return err
		}
		const onConflict = "ON CONFLICT (operation_id, id) DO UPDATE SET state = excluded.state, reason = excluded.reason"
		if _, err := insert(s, tx, s.items, items, onConflict); err != nil {
			return err
		}
		return s.saveAudit(tx, change.Audit)
	})
	return saved && err == nil, err
}

func (s *store) FindOperations(ctx context.Context, query persistence.Query) ([]errorstate.Operation, error) {
	return find(ctx, s, s.operations, query, operationRow.toOperation)
}

func (s *store) FindItems(ctx context.Context, query persistence.Query) ([]errorstate.Item, error) {
	return find(ctx, s, s.items, query, func(r itemRow) errorstate.Item {
		return errorstate.Item{
			OperationID: uuid.UUID(r.OperationID), ErrorID: uuid.UUID(r.ID), Position: r.Position,
			State: errorstate.ItemState(r.State), Reason: r.Reason,
		}
	})
}

// itemsIn selects the ids of an operation's items in one state.
func (s *store) itemsIn(operation any, state errorstate.ItemState) clause.Expr {
	return gorm.Expr("SELECT id FROM ? WHERE operation_id = ? AND state = ?", s.items, operation, state)
}

// laterAttempts selects the further errors of the messages whose resend by the operation failed again, but for its pending items.
func (s *store) laterAttempts(operation any) clause.Expr {
	return gorm.Expr("SELECT later.id FROM ? AS resent JOIN ? AS later ON later.first_id = resent.first_id AND later.first_id <> later.id "+
		"WHERE resent.operation_id = ? AND resent.outcome = ? AND NOT EXISTS (? AND id = later.id)",
		s.errors, s.errors, operation, errorstate.OutcomeFailedAgain, s.itemsIn(operation, errorstate.ItemPending))
}

func (s *store) PurgeOperations(ctx context.Context, query persistence.Query) (int, error) {
	return s.purge(ctx, s.operations, query, s.transaction, func(tx *gorm.DB, ids []id) error {
		if err := tx.Exec("DELETE FROM ? WHERE operation_id IN ?", s.items, ids).Error; err != nil {
			return err
		}
		return tx.Exec("DELETE FROM ? WHERE id IN ?", s.operations, ids).Error
	})
}
