package web

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labstack/echo/v4"
	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/operator"
)

// piped answers into a connection.
type piped struct {
	*httptest.ResponseRecorder
	net.Conn
}

func (p piped) Write(b []byte) (int, error) { return p.Conn.Write(b) }

func TestClientsThatStopReadingHoldTheBudgetOnlyForATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := &Site{Backend: &operator.Backend{Memory: jobs.NewBudget(16 << 20)}, Public: &url.URL{}, Log: zap.NewNop()}
		e := site.Echo(func(c echo.Context, status int, _ string) error { return c.NoContent(status) })
		e.GET("/", func(c echo.Context) error {
			if err := jobs.Hold(c.Request().Context(), 2<<20); err != nil {
				return err
			}
			_, _ = c.Response().Write(make([]byte, 10*pieceBytes))
			return nil
		})
		get := func(w http.ResponseWriter) {
			e.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		}
		connect := func() net.Conn {
			server, client := net.Pipe()
			go get(piped{httptest.NewRecorder(), server})
			synctest.Wait()
			return client
		}
		connect()
		slow, refused, served := connect(), httptest.NewRecorder(), httptest.NewRecorder()
		get(refused)
		if refused.Code != http.StatusServiceUnavailable || refused.Header().Get("Retry-After") == "" {
			t.Errorf("with the budget in use: %d, %v", refused.Code, refused.Header())
		}
		for piece := range 10 {
			time.Sleep(pieceTime - 2*time.Second)
			if _, err := io.CopyN(io.Discard, slow, pieceBytes); err != nil {
				t.Fatal(err)
			}
			if piece == 1 {
				get(served)
			}
		}
		if served.Body.Len() != 10*pieceBytes {
			t.Errorf("after the deadline: %d", served.Code)
		}
	})
}
