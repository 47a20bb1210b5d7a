package httpapi

import (
	"net/http"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func contentRoutes() []route {
	return []route{
		route{
			method: http.MethodGet, path: "/export", summary: "Stream all matching errors with their messages",
			status: http.StatusOK, media: []string{web.NDJSONType, web.CSVType, web.XLSXType},
			serve: func(c call) error { return web.Export(c.Context, c.operator, c.query) },
		}.needs(access.View).takes(filters(), param("format", "ndjson, csv, or xlsx for a spreadsheet. Default: ndjson."),
			param("sort", "As for the list of errors. Default: the oldest first.")),
		endpoint("GET /errors/{id}/message", "An error's key, value and headers", func(c call, _ none) (operator.Message, error) {
			return c.operator.Message(c.ctx(), web.ID(c))
		}).needs(access.View),
		download("/errors/{id}/payload", "Download an error's value, or another part of its message",
			func(c call) (operator.Message, error) { return c.operator.Message(c.ctx(), web.ID(c)) }),
		download("/dead-letters/{id}/payload", "Download a dead letter's value, or another part of it", letterMessage),
	}
}

func download(path, summary string, load func(call) (operator.Message, error)) route {
	serve := func(c call) error {
		part, err := operator.ParsePart(c.query.Get("part"), c.query.Get("form"))
		if err != nil {
			return err
		}
		message, err := load(c)
		if err != nil {
			return err
		}
		content, err := part.Of(message)
		if err != nil {
			return err
		}
		return web.Download(c.Context, part.FileName(c.Param("id")), content)
	}
	r := route{method: http.MethodGet, path: path, summary: summary, status: http.StatusOK, media: []string{web.BytesType}, serve: serve}
	return r.needs(access.View).takes(
		param("part", "value, key, headers for all as JSON, or header-1 for the first one's value. Default: value."),
		param("form", "original, decoded, or edited for what an operator sent in its place. Default: original."))
}

func letterMessage(c call) (operator.Message, error) {
	letter, err := c.operator.DeadLetter(c.ctx(), c.Param("id"))
	if err == nil && (letter.Erased || letter.ReferenceOnly) {
		err = operator.Refuse(operator.NotFound, "This dead letter holds no record: it was erased, or too large.")
	}
	return letter.Content.Message(), err
}
