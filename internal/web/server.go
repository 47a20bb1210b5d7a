package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Listen binds the address, so that a taken port fails the start.
func Listen(addr string, log *zap.Logger) (net.Listener, error) {
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address in EHS_HTTP_ADDR or EHS_PROBE_ADDR (WithHTTP)", err)
	}
	log.Info("listening", zap.Stringer("addr", socket.Addr()))
	return socket, nil
}

// Serve answers until ctx ends, and then gives the open requests the grace time.
func Serve(ctx context.Context, socket net.Listener, handler http.Handler, grace time.Duration, log *zap.Logger) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: zap.NewStdLog(log),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", zap.Error(err))
		}
	})
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = server.Shutdown(ctx)
	_ = server.Close()
	serving.Wait()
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
