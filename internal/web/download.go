package web

import (
	"bytes"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// BytesType is the media type of a Download. A browser shows nothing of that type, so it runs no script in it.
const BytesType = "application/octet-stream"

// Download answers with a part of a message as a file. It adds the extension to the name.
func Download(c echo.Context, name string, content []byte) error {
	extension := ".bin"
	if operator.IsJSON(bytes.TrimPrefix(content, []byte(text.BOM))) {
		extension = ".json"
	}
	attach(c, name+extension, BytesType)
	_, err := c.Response().Write(content)
	return err
}

// attach starts a response that a browser saves as a file.
func attach(c echo.Context, name, media string) {
	c.Response().Header().Set("Content-Type", media)
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	c.Response().WriteHeader(http.StatusOK)
}
