package app

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/ehs/ehs/httpapi"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/ui"
)

// newHandler returns the API and the UI, behind the chosen way to sign in.
func (e *Engine) newHandler(backend *operator.Backend) http.Handler {
	public, _ := url.Parse(e.HTTP.PublicURL) // validated by New
	site := &web.Site{Backend: backend, Authenticator: e.Authenticator, System: e.System, Public: public, Log: e.Logger}
	mapping := web.Mapping{System: e.System, Rules: e.AccessRules}
	switch e.Auth {
	case "oidc":
		oidc := e.OIDC
		oidc.JEAP.ResourceID = cmp.Or(oidc.JEAP.ResourceID, e.ServiceName)
		site.Authenticator = web.NewOIDC(oidc, mapping, public, backend.Store, e.Now)
		site.Challenge = "Bearer"
	case "basic":
		site.Authenticator = web.NewBasic(e.Basic, mapping, public, backend.Store, e.Now)
		site.Challenge = `Basic realm="ehs", charset="UTF-8"`
	case "none":
		anonymous := web.Everything("anonymous")
		// With the permission to unmask, a redactor would hide nothing from anyone.
		isUnmask := func(p access.Permission) bool { return p == access.Unmask }
		anonymous.Grants[0].Permissions = slices.DeleteFunc(access.Permissions(), isUnmask)
		site.Authenticator = access.AuthenticatorFunc(func(*http.Request) (access.Principal, error) { return anonymous, nil })
	}
	mux, api := http.NewServeMux(), httpapi.Handler(site)
	for _, subtree := range []string{"/api/", "/error-details/", "/error-group-details/"} {
		mux.Handle(subtree, api)
	}
	mux.Handle("/", ui.Handler(site))
	return mux
}
