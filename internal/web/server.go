package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
)

// Listener is an address that has been bound.
type Listener struct {
	socket net.Listener
	log    *zap.Logger
}

// Listen binds the address, so that a taken port fails the start.
func Listen(ctx context.Context, addr string, log *zap.Logger) (Listener, error) {
	socket, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", addr)
	if err != nil {
		return Listener{}, fmt.Errorf("%w: choose another address in EHS_HTTP_ADDR or EHS_PROBE_ADDR (WithHTTP)", err)
	}
	log.Info("listening", zap.Stringer("addr", socket.Addr()))
	return Listener{socket, log}, nil
}

// Serve answers until ctx ends, and then gives the open requests the grace time.
func (l Listener) Serve(ctx context.Context, handler http.Handler, grace time.Duration) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: zap.NewStdLog(l.log),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
			l.log.Error("the HTTP server has stopped", zap.Error(err))
		}
	}()
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = server.Shutdown(ctx)
	_ = server.Close()
	<-stopped
}

// UnderBasePath serves the routes with or without the base path before them, since an ingress may strip it or not.
func UnderBasePath(base string, routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		if rest, found := strings.CutPrefix(path, base); found && (rest == "" || rest[0] == '/') {
			path = rest
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+strings.TrimPrefix(path, "/"), ""
		routes.ServeHTTP(w, r)
	})
}
