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
		route{
			method: http.MethodGet, path: "/errors/{id}/payload", summary: "Download an error's value",
			status: http.StatusOK, media: []string{"application/octet-stream"}, serve: download,
		}.needs(access.View),
	}
}

func download(c call) error {
	message, err := c.operator.Message(c.ctx(), web.ID(c))
	if err != nil {
		return err
	}
	extension := ".bin"
	if operator.IsJSON(message.Value) {
		extension = ".json"
	}
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+web.ID(c).String()+extension+`"`)
	return c.Blob(http.StatusOK, "application/octet-stream", message.Value)
}
