package operator

import (
	"cmp"
	"context"
	"net/url"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/payload"
	p "github.com/ehs/ehs/persistence"
)

// Exported is an error with its stack trace and its message.
type Exported struct {
	Summary
	StackTrace string `json:"stackTrace"`
	Content    Record `json:"content"`
	// Incomplete means that the error holds no message, so that a null value is no tombstone.
	Incomplete bool `json:"incomplete,omitempty"`
	Decoding
}

// Export passes each matching error to write, with no time limit. Beside the filters, the values may hold
// a sort as Errors takes it. Without one, the oldest error comes first.
func (o Operator) Export(ctx context.Context, values url.Values, write func(Exported) error) error {
	ctx, end := o.Memory.Scans.Begin(ctx)
	defer end()
	filters, errSpelling := o.respell(ctx, values, access.View)
	filters.Del("sort")
	f, s, err := o.parseSearch(filters, o.Now(), access.View)
	err = cmp.Or(errSpelling, err)
	query := p.Query{Content: true, Limit: MaxPage}
	if err == nil && Trim(values.Get("sort")) != "" {
		query.OrderBy, query.Descending, err = parseSort(values.Get("sort"))
	}
	if err == nil {
		err = o.audit(ctx, es.ActionExport, es.Error{}, f.describe())
	}
	if err != nil {
		return err
	}
	var errWrite error
	sc := o.scanner()
	_, err = sc.scan(ctx, s, query, 0, func(stored, e es.Error) bool {
		decoding, _ := o.decode(ctx, sc.session, stored, payload.Style{})
		content := recordOf(e.Event.Record)
		exported := Exported{summarize(e), e.Failure.StackTrace, content, e.Event.Incomplete, decoding.orRead(content)}
		exported.Message = e.Failure.Message
		errWrite = write(exported)
		return errWrite == nil
	})
	return cmp.Or(err, errWrite)
}
