package gormstore

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/ehs/ehs/persistence"
)

func (s *store) Acquire(ctx context.Context, lock persistence.Lock) (acquired bool, err error) {
	err = s.call(ctx, "acquire lock "+lock.Name, func(db *gorm.DB) error {
		result := db.Exec(fmt.Sprintf(`INSERT INTO ? AS l (name, holder, locked_at, locked_until) VALUES (?, ?, %[1]s, %[1]s + ?)
			ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, locked_until = excluded.locked_until,
				locked_at = CASE WHEN l.holder = excluded.holder THEN l.locked_at ELSE excluded.locked_at END
			WHERE l.holder = excluded.holder OR l.locked_until <= excluded.locked_at`, s.dialect.Now),
			s.locks, lock.Name, lock.Holder, lock.AtMost.Microseconds())
		acquired = result.RowsAffected == 1
		return result.Error
	})
	return acquired, err
}

func (s *store) Release(ctx context.Context, lock persistence.Lock) error {
	return s.call(ctx, "release lock "+lock.Name, func(db *gorm.DB) error {
		return db.Exec("UPDATE ? SET locked_until = locked_at + ? WHERE name = ? AND holder = ?",
			s.locks, lock.AtLeast.Microseconds(), lock.Name, lock.Holder).Error
	})
}
