package gormstore

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

type contentRow struct {
	ErrorID, FramesID      id
	RecordKey, RecordValue blob
	// Headers alternates keys and values. TraceText is the text between the stack frames.
	Headers, TraceText list
	// Edited is a key and a value, followed by headers.
	Edited list
}

func listOfHeaders(headers []errorstate.Header) (l list) {
	for _, h := range headers {
		l = append(l, []byte(h.Key), h.Value)
	}
	return l
}

func (l list) headers() (headers []errorstate.Header) {
	for pair := range slices.Chunk(l, 2) {
		headers = append(headers, errorstate.Header{Key: string(pair[0]), Value: pair[1]})
	}
	return headers
}

type framesRow struct {
	ID     id
	Frames string
}

func (s *store) insertContent(tx *gorm.DB, send copier, errs []errorstate.Error) (err error) {
	shared, frames := map[string]framesRow{}, map[id]framesRow{}
	var buffer []byte
	newRow := func(e errorstate.Error) contentRow {
		row := contentRow{ErrorID: id(e.ID), RecordKey: e.Event.Key, RecordValue: e.Event.Value, Headers: listOfHeaders(e.Event.Headers)}
		if e.Edited != nil {
			row.Edited = append(list{e.Edited.Key, e.Edited.Value}, listOfHeaders(e.Edited.Headers)...)
		}
		if e.Failure.StackTrace != "" {
			var own []string
			buffer, own = text.SplitTrace(e.Failure.StackTrace, buffer)
			known, found := shared[string(buffer)]
			if !found {
				sum := sha256.Sum256(buffer)
				known = framesRow{id(sum[:16]), string(buffer)}
				shared[known.Frames], frames[known.ID] = known, known
			}
			row.FramesID, row.TraceText = known.ID, listOf(own)
		}
		return row
	}
	if send != nil {
		err = copyRows(tx, send, s.contents, errs, newRow)
	} else {
		_, err = insert(s, tx, s.contents, convert(errs, newRow), "")
	}
	if err != nil {
		return err
	}
	return insertMissing(s, tx, s.frames, frames)
}

func (s *store) loadContent(db *gorm.DB, errs []errorstate.Error, withTraces bool) error {
	for chunk := range slices.Chunk(errs, rowsPerStatement) {
		rows, err := readRows[contentRow](db.Table(s.contents.Name).Where("error_id IN (?)", s.idRows(idsOf(chunk))))
		if err != nil {
			return err
		}
		contents, frames := make(map[id]contentRow, len(rows)), map[id]string{}
		for _, row := range rows {
			contents[row.ErrorID], frames[row.FramesID] = row, ""
		}
		if withTraces {
			if err := s.loadFrames(db, frames); err != nil {
				return err
			}
		}
		for i := range chunk {
			e := &chunk[i]
			row, found := contents[id(e.ID)]
			// Content that was purged a moment ago must not be mistaken for a tombstone.
			e.Event.Incomplete = e.Event.Incomplete || !found
			e.Event.Key, e.Event.Value, e.Event.Headers = row.RecordKey, row.RecordValue, row.Headers.headers()
			if len(row.Edited) >= 2 {
				e.Edited = &errorstate.Record{Key: row.Edited[0], Value: row.Edited[1], Headers: row.Edited[2:].headers()}
			}
			if withTraces {
				e.Failure.StackTrace = text.JoinTrace(frames[row.FramesID], row.TraceText.texts())
			}
		}
	}
	return nil
}

// loadFrames fills in the map's values.
func (s *store) loadFrames(db *gorm.DB, frames map[id]string) error {
	var rows []framesRow
	err := db.Table(s.frames.Name).Where("id IN ?", slices.Collect(maps.Keys(frames))).Find(&rows).Error
	for _, row := range rows {
		frames[row.ID] = row.Frames
	}
	return err
}

func idsOf(errs []errorstate.Error) []uuid.UUID {
	return convert(errs, func(e errorstate.Error) uuid.UUID { return e.ID })
}
