package gormstore

import (
	"context"

	"gorm.io/gorm"

	"github.com/ehs/ehs/persistence"
)

type documentRow struct {
	Name    string
	Value   blob
	Version int64
}

func (s *store) Document(ctx context.Context, name string) (persistence.Document, error) {
	var row documentRow
	err := s.call(ctx, "read "+name, func(db *gorm.DB) error { return db.Table(s.documents.Name).Where("name = ?", name).Find(&row).Error })
	return persistence.Document{Name: name, Value: row.Value, Version: row.Version}, err
}

func (s *store) SaveDocument(ctx context.Context, d persistence.Document) (saved bool, err error) {
	err = s.call(ctx, "save "+d.Name, func(db *gorm.DB) error {
		if d.Version == 0 {
			n, err := insert(s, db, s.documents, []documentRow{{d.Name, d.Value, 1}}, skipDuplicates)
			saved = n == 1
			return err
		}
		result := db.Exec("UPDATE ? SET value = ?, version = version + 1 WHERE name = ? AND version = ?",
			s.documents, blob(d.Value), d.Name, d.Version)
		saved = result.RowsAffected == 1
		return result.Error
	})
	return saved, err
}
