package app

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/web"
)

// probeTimeout keeps a database that hangs from making a probe hang.
const probeTimeout = 2 * time.Second

// Handler implements ehs.Service.Handler.
func (e *Engine) Handler() http.Handler {
	var routes http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := e.parts.Load(); p != nil {
			p.handler.ServeHTTP(w, r)
		} else {
			http.Error(w, e.notStarted(), http.StatusServiceUnavailable)
		}
	})
	if e.HTTP.ProbeAddr == "" {
		routes = e.probes(routes)
	}
	return web.UnderBasePath(e.HTTP.BasePath, routes)
}

// probes adds the health and metrics routes to the others. None checks Kafka, because operators need the service
// most when Kafka is down. The routes under /actuator are for deployments that were made for jEAP's service.
func (e *Engine) probes(others http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", others)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if reason := e.whyNotReady(r.Context()); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", e.metricsHandler)
	mux.Handle("GET /actuator/prometheus", e.metricsHandler)
	mux.HandleFunc("GET /actuator/health/liveness", func(w http.ResponseWriter, _ *http.Request) { health(w, true) })
	for _, path := range []string{"/actuator/health", "/actuator/health/readiness"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { health(w, e.whyNotReady(r.Context()) == "") })
	}
	return mux
}

func (e *Engine) scrape() http.Handler {
	metrics := e.metrics.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := e.parts.Load(); p != nil {
			ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
			defer cancel()
			p.sampler.Refresh(ctx)
		}
		metrics.ServeHTTP(w, r)
	})
}

// health answers as Spring Boot does.
func health(w http.ResponseWriter, up bool) {
	status, body := http.StatusOK, `{"status":"UP"}`
	if !up {
		status, body = http.StatusServiceUnavailable, `{"status":"DOWN"}`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// whyNotReady returns "" if the service is ready.
func (e *Engine) whyNotReady(ctx context.Context) string {
	p := e.parts.Load()
	if p == nil {
		return e.notStarted()
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := p.store.Check(ctx); err != nil {
		e.Logger.Warn("not ready", zap.Error(err))
		return e.publicCause(err)
	}
	return ""
}

func (e *Engine) notStarted() string {
	return *cmp.Or(e.waitingFor.Load(), new("not started, or waiting for the database"))
}

// publicCause says what is wrong with the database, without details that would need a sign-in.
func (e *Engine) publicCause(err error) string {
	return cmp.Or(diagnoseDatabase(err, e.Config).Cause, "the database cannot be used; the log says why")
}
