package web

import (
	"net/http"
	"slices"
	"time"
)

// A client must take each piece of an answer in time, since the request holds its memory meanwhile.
const (
	pieceBytes = 256 << 10
	pieceTime  = 30 * time.Second
)

// steadyWriter breaks off an answer that its client has stopped reading. One that is read may take any time.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) Write(b []byte) (written int, err error) {
	control := http.NewResponseController(w.ResponseWriter) // a host's middleware may not support deadlines
	for piece := range slices.Chunk(b, pieceBytes) {
		_ = control.SetWriteDeadline(time.Now().Add(pieceTime))
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would reset a stream whose next row is slow to come
	return written, nil
}

// Unwrap is for http.ResponseController.
func (w steadyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
