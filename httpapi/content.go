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
			status: http.StatusOK, media: []string{ndjsonType, csvType}, serve: export,
		}.needs(access.View).takes(filters(), param("format", "ndjson or csv. Default: ndjson.")),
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
