package engine

import (
	"context"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/server"
)

// probeTimeout keeps a database that hangs from making a probe hang.
const probeTimeout = 2 * time.Second

const notStarted = "not started, or waiting for the database"

// Handler implements ehs.Service.Handler.
func (e *Engine) Handler() http.Handler {
	var routes http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := e.parts.Load(); p != nil {
			p.site.ServeHTTP(w, r)
		} else {
			http.Error(w, notStarted, http.StatusServiceUnavailable)
		}
	})
	if e.HTTP.ProbeAddr == "" {
		routes = e.probes(routes)
	}
	return server.Under(e.HTTP.BasePath, routes)
}

// probes never look at Kafka, since operators need the service most when Kafka is in trouble.
func (e *Engine) probes(others http.Handler) http.Handler {
	mux, scrape := http.NewServeMux(), e.metrics.Handler()
	mux.Handle("/", others)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", e.ready)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if p := e.parts.Load(); p != nil {
			ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
			defer cancel()
			p.sampler.Refresh(ctx)
		}
		scrape.ServeHTTP(w, r)
	})
	return mux
}

func (e *Engine) ready(w http.ResponseWriter, r *http.Request) {
	p := e.parts.Load()
	if p == nil {
		http.Error(w, notStarted, http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if err := p.store.Check(ctx); err != nil {
		e.Logger.Warn("not ready", zap.Error(err))
		http.Error(w, "the database cannot be used; the log says why", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
