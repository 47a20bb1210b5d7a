package gormstore

import (
	"context"

	"gorm.io/gorm"
)

// DocumentNames returns the names that begin with the prefix, which holds no % or _.
// It is not part of Store. The service uses it only to find out which system uses a database that records no owner.
func (s *store) DocumentNames(ctx context.Context, prefix string) (names []string, err error) {
	err = s.call(ctx, "list the documents", func(db *gorm.DB) error {
		return db.Table(s.documents.Name).Where("name LIKE ?", prefix+"%").Order("name").Pluck("name", &names).Error
	})
	return names, err
}
