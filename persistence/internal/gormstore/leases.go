package gormstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

type leaseRow struct {
	ErrorID, Token         id
	ErrorVersion           int64
	CreatedAt              instant
	MessageKey, ContentKey id
}

func (s *store) Lease(ctx context.Context, query persistence.Query, duration time.Duration) ([]errorstate.Error, error) {
	var leased []errorstate.Error
	token := uuid.New()
	lease := func(tx *gorm.DB) error {
		free := s.query(tx, s.errors, query).Where(s.freeFor("NULL")).Clauses(clause.Locking{Strength: "UPDATE", Options: "SKIP LOCKED"})
		errs, err := s.findErrors(tx, free, query, query.MaxBytes > 0) // a small batch need not wait for sends that hang
		if err != nil {
			return err
		}
		var granted []uuid.UUID
		for chunk := range slices.Chunk(errs, rowsPerStatement) {
			ids, err := s.grant(tx, chunk, token, duration)
			if err != nil {
				return err
			}
			granted = append(granted, ids...)
		}
		leased = withIDs(errs, granted)
		return nil
	}
	if err := withRoom(ctx, func() error { return s.transaction(ctx, "lease errors", lease) }); err != nil {
		return nil, err
	}
	for i := range leased {
		leased[i].Lease = token
	}
	return leased, nil
}

// grant checks each lease again, since one can begin after a query has started and before it locks the error.
func (s *store) grant(tx *gorm.DB, errs []errorstate.Error, token uuid.UUID, duration time.Duration) (granted []uuid.UUID, _ error) {
	rows := columnsOf(convert(errs, func(e errorstate.Error) leaseRow {
		return leaseRow{id(e.ID), id(token), e.Version, instant(e.CreatedAt), id(e.Keys.Message), id(e.Keys.Content)}
	}))
	err := tx.Raw("INSERT INTO ? AS held (error_id, token, error_version, created_at, message_key, content_key, ends_at) "+
		"SELECT *, "+s.dialect.Now+" + ? FROM (?) AS new WHERE true "+
		"ON CONFLICT (error_id) DO UPDATE SET token = excluded.token, error_version = excluded.error_version, ends_at = excluded.ends_at "+
		"WHERE held.error_version < excluded.error_version OR held.ends_at <= "+s.dialect.Now+" RETURNING error_id",
		s.leases, duration.Microseconds(), s.dialect.Rows(rows)).Find(&granted).Error
	return granted, err
}

// freeFor is the condition that an error's latest lease has this token or, for NULL, has ended.
func (s *store) freeFor(token string) clause.Expr {
	free := "COALESCE(token = " + token + ", ends_at <= " + s.dialect.Now + ")"
	return gorm.Expr("COALESCE((SELECT "+free+" FROM ? WHERE error_id = id AND error_version = version), true)", s.leases)
}

func (s *store) FindResent(ctx context.Context, keys persistence.ResentKeys) (errs []errorstate.Error, err error) {
	// One index probe for each key, however many errors share it.
	latest := func(column string) clause.Expr {
		return gorm.Expr("SELECT error_id FROM ? WHERE "+column+" = value ORDER BY created_at DESC, error_id DESC LIMIT 1", s.leases)
	}
	// Without the + 0, a planner that lacks statistics walks the index on created_at instead.
	landed := gorm.Expr("SELECT id FROM ? WHERE landing_key = value AND (SELECT true FROM ? WHERE error_id = id) "+
		"ORDER BY created_at + 0 DESC, id DESC LIMIT 1", s.errors, s.leases)
	var lookUps []clause.Expr
	for _, by := range []struct {
		keys  []uuid.UUID
		match clause.Expr
	}{
		{keys.IDs, latest("error_id")}, {keys.Messages, latest("message_key")},
		{keys.Contents, latest("content_key")}, {keys.Landings, landed},
	} {
		for chunk := range slices.Chunk(by.keys, 2*rowsPerStatement) {
			lookUps = append(lookUps, gorm.Expr("SELECT (?) AS found FROM (?) AS wanted", by.match, s.idRows(chunk)))
		}
	}
	if len(lookUps) == 0 {
		return nil, nil
	}
	find := func(db *gorm.DB) error {
		errs = nil
		ids := map[uuid.UUID]bool{}
		for together := range slices.Chunk(lookUps, 4) {
			var found []uuid.UUID
			statement := "SELECT found FROM (?" + strings.Repeat(" UNION ?", len(together)-1) + ") AS matches WHERE found IS NOT NULL"
			if err := db.Raw(statement, convert(together, func(e clause.Expr) any { return e })...).Find(&found).Error; err != nil {
				return err
			}
			for _, one := range found {
				ids[one] = true
			}
		}
		for chunk := range slices.Chunk(slices.Collect(maps.Keys(ids)), rowsPerStatement) {
			selected := db.Table(s.errors.Name).Where("id IN (?)", s.idRows(chunk))
			found, err := s.findErrors(db, selected, persistence.Query{Brief: true}, false)
			if err != nil {
				return err
			}
			errs = append(errs, found...)
		}
		return nil
	}
	err = withRoom(ctx, func() error { return s.callWithSettings(ctx, "find resent errors", find) })
	return errs, err
}
