package gormstore

import (
	"context"
	"fmt"
	"io/fs"

	"golang.org/x/mod/semver"
	"gorm.io/gorm"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/persistence"
)

// migration is a file NNNN_name.sql. Its first line names the oldest release
// that can use the schema it leaves, which lets that release keep running beside a newer one.
type migration struct {
	Version       int
	OldestRelease string
	statements    string
}

// Migrate applies all pending migrations in one transaction under a lock that ends with it.
// So a crash leaves neither half a schema nor a stale lock, also behind PgBouncer.
func (s *store) Migrate(ctx context.Context) error {
	known, err := readMigrations(s.dialect.Migrations)
	if err != nil {
		return err
	}
	err = s.atomically(s.db.WithContext(ctx), func(tx *gorm.DB) error {
		if err := s.dialect.BeginMigration(tx); err != nil {
			return err
		}
		applied, err := s.lastApplied(tx)
		if err != nil || applied.Version >= len(known) {
			return err
		}
		const create = "CREATE TABLE IF NOT EXISTS ? (version integer PRIMARY KEY, oldest_release text NOT NULL)"
		if err := tx.Exec(create, s.migrations).Error; err != nil {
			return err
		}
		for _, m := range known[applied.Version:] {
			if _, err := tx.Statement.ConnPool.ExecContext(ctx, m.statements); err != nil {
				return fmt.Errorf("migration %d: %w", m.Version, err)
			}
			if err := tx.Table(s.migrations.Name).Create(&m).Error; err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (s *store) Check(ctx context.Context) error {
	known, err := fs.Glob(s.dialect.Migrations, "*.sql")
	if err != nil {
		return err
	}
	return s.call(ctx, "check the database", func(db *gorm.DB) error {
		switch applied, err := s.lastApplied(db); {
		case err != nil:
			return err
		case applied.Version < len(known):
			return fmt.Errorf("%w: it has version %d and %s needs %d: %w",
				persistence.ErrIncompatible, applied.Version, database.Release, len(known), database.ErrNotMigrated)
		case semver.Compare(applied.OldestRelease, database.Release) > 0:
			return fmt.Errorf("%w: it needs %s or later and this is %s: upgrade this instance",
				persistence.ErrIncompatible, applied.OldestRelease, database.Release)
		}
		return nil
	})
}

// CheckRights says what would keep the user from writing, or from migrating if that is to come. It changes nothing.
func (s *store) CheckRights(ctx context.Context, toMigrate bool) error {
	if s.dialect.CheckRights == nil {
		return nil
	}
	return s.dialect.CheckRights(s.db.WithContext(ctx), toMigrate)
}

func (s *store) lastApplied(db *gorm.DB) (last migration, err error) {
	if exists, err := s.dialect.HasTable(db, s.migrations.Name); !exists {
		return last, err
	}
	err = db.Table(s.migrations.Name).Order("version DESC").Limit(1).Find(&last).Error
	return last, err
}

func readMigrations(files fs.FS) ([]migration, error) {
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return nil, err
	}
	migrations := make([]migration, len(names))
	for i, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		m := &migrations[i]
		m.statements = string(content)
		_, err = fmt.Sscanf(name[:4]+m.statements, "%4d-- Oldest release: %s", &m.Version, &m.OldestRelease)
		if err != nil || m.Version != i+1 || !semver.IsValid(m.OldestRelease) {
			return nil, fmt.Errorf(`migration %s: number it %04d and start it with "-- Oldest release: vX.Y.Z"`, name, i+1)
		}
	}
	return migrations, nil
}
