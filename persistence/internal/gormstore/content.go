package gormstore

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/stacktrace"
)

type contentRow struct {
	ErrorID, FramesID      id
	RecordKey, RecordValue blob
	// Headers alternates keys and values. TraceText is what stands between the frames.
	Headers, TraceText list
}

type framesRow struct {
	ID     id
	Frames string
}

func (s *store) insertContent(tx *gorm.DB, errs []errorstate.Error) error {
	shared := map[id]framesRow{}
	rows := convert(errs, func(e errorstate.Error) contentRow {
		row := contentRow{ErrorID: id(e.ID), RecordKey: e.Event.Key, RecordValue: e.Event.Value}
		for _, h := range e.Event.Headers {
			row.Headers = append(row.Headers, []byte(h.Key), h.Value)
		}
		if e.Failure.StackTrace != "" {
			frames, own := stacktrace.Split(e.Failure.StackTrace)
			sum := sha256.Sum256([]byte(frames))
			row.FramesID, row.TraceText = id(sum[:16]), listOf(own)
			shared[row.FramesID] = framesRow{row.FramesID, frames}
		}
		return row
	})
	// A common order keeps instances that insert the same rows from deadlocking.
	frames := slices.SortedFunc(maps.Values(shared), func(a, b framesRow) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	if _, err := insertMissing(tx, s.frames, frames); err != nil {
		return err
	}
	_, err := insertMissing(tx, s.contents, rows)
	return err
}

func (s *store) loadContent(db *gorm.DB, errs []errorstate.Error) error {
	for chunk := range slices.Chunk(errs, rowsPerStatement) {
		var rows []contentRow
		if err := db.Table(s.contents.Name).Where("error_id IN ?", idsOf(chunk)).Find(&rows).Error; err != nil {
			return err
		}
		contents, frames := map[id]contentRow{}, map[id]string{}
		for _, row := range rows {
			contents[row.ErrorID], frames[row.FramesID] = row, ""
		}
		var shared []framesRow
		if err := db.Table(s.frames.Name).Where("id IN ?", slices.Collect(maps.Keys(frames))).Find(&shared).Error; err != nil {
			return err
		}
		for _, row := range shared {
			frames[row.ID] = row.Frames
		}
		for i := range chunk {
			e := &chunk[i]
			row, found := contents[id(e.ID)]
			// Content that was purged a moment ago must not pass for a tombstone.
			e.Event.Incomplete = e.Event.Incomplete || !found
			e.Event.Key, e.Event.Value = row.RecordKey, row.RecordValue
			for pair := range slices.Chunk(row.Headers, 2) {
				e.Event.Headers = append(e.Event.Headers, errorstate.Header{Key: string(pair[0]), Value: pair[1]})
			}
			e.Failure.StackTrace = stacktrace.Join(frames[row.FramesID], row.TraceText.texts())
		}
	}
	return nil
}

func idsOf(errs []errorstate.Error) []uuid.UUID {
	return convert(errs, func(e errorstate.Error) uuid.UUID { return e.ID })
}
