// Package ui is the operators' pages, embedded in the program. Programs reach
// it through ehs.Service.Handler.
package ui

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

//go:embed templates/* assets
var files embed.FS

type site = web.Site

// scriptHeader marks the requests of the pages' script, which refreshes them and posts their forms.
const scriptHeader = "X-Script"

type pages struct {
	*site
	// oidc is nil unless browsers sign in at an issuer.
	oidc *web.OIDC
	// templates are parsed when first shown, since each page has a copy of all the shared ones.
	templates map[string]func() *template.Template
}

// Handler is for package ehs, which alone can make its argument.
func Handler(s *site) http.Handler {
	p := &pages{site: s, templates: map[string]func() *template.Template{}}
	p.oidc, _ = s.Authenticator.(*web.OIDC)
	frame := template.Must(template.New("").Funcs(p.functions()).ParseFS(files, "templates/_*.html"))
	names, _ := fs.Glob(files, "templates/[a-z]*.html")
	for _, name := range names {
		p.templates[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.Must(frame.Clone()).ParseFS(files, name))
		})
	}
	e := s.Echo(p.fail)
	e.StaticFS("/assets", echo.MustSubFS(files, "assets"))
	if p.oidc != nil {
		e.GET(web.CallbackPath, p.finishSignIn)
		e.POST("/auth/sign-out", p.signOut)
	}
	for _, r := range routes() {
		e.Add(r.method, r.path, func(c echo.Context) error {
			v, err := p.visit(c, r.permissions)
			isPageLoad := r.method == http.MethodGet && c.Request().Header.Get(scriptHeader) == ""
			if errors.Is(err, access.ErrUnauthenticated) && p.oidc != nil && isPageLoad {
				return p.beginSignIn(c)
			} else if err != nil {
				return err
			}
			return r.serve(v)
		})
	}
	return e
}

type route struct {
	method, path string
	serve        func(*visit) error
	permissions  []access.Permission
}

func routes() []route {
	get := func(path string, serve func(*visit) error, permissions ...access.Permission) route {
		return route{http.MethodGet, path, serve, permissions}
	}
	post := func(path string, serve func(*visit) error, permissions ...access.Permission) route {
		return route{http.MethodPost, path, serve, permissions}
	}
	return []route{
		get("/", (*visit).overview),
		get("/groups/:id", (*visit).group, access.ViewGroups),
		post("/groups/:id", (*visit).editGroup, access.EditGroups),
		post("/groups/:id/ticket", (*visit).createTicket, access.EditGroups),
		get("/groups/:id/merge", (*visit).chooseGroups, access.ViewGroups, access.EditGroups),
		post("/groups/:id/merge", (*visit).merge, access.EditGroups),
		post("/groups/:id/unmerge", (*visit).unmerge, access.EditGroups),
		post("/groups/:id/end-hold", (*visit).endHold, access.Resend),
		post("/groups/:id/rules", (*visit).createRule),
		get("/rules", (*visit).rules, access.View),
		post("/rules/:id/end", (*visit).endRule),
		get("/holds", (*visit).holds, access.View),
		post("/holds", (*visit).pause, access.Resend),
		post("/holds/:id/end", (*visit).endPause, access.Resend),
		get("/errors", (*visit).errorList, access.View),
		post("/export", (*visit).export, access.View),
		get("/errors/:id", (*visit).error, access.View),
		get("/errors/:id/preflight", (*visit).preflight, access.View),
		get("/errors/:id/edit", (*visit).edit, access.View, access.EditPayload, access.Resend),
		post("/errors/:id/edit", (*visit).edit, access.View, access.EditPayload, access.Resend),
		post("/errors/:id/:action", (*visit).act),
		get("/operations", (*visit).operations, access.View),
		post("/operations", (*visit).prepare, access.View),
		get("/operations/:id", (*visit).operation, access.View),
		post("/operations/:id/repair", (*visit).repair, access.View, access.EditPayload, access.Resend),
		post("/operations/:id/:command", (*visit).control, access.View),
		get("/dead-letters", (*visit).deadLetters, access.View),
		get("/dead-letters/:id", (*visit).deadLetter, access.View),
		post("/dead-letters/reactivate", (*visit).reactivate, access.Resend),
		post("/dead-letters/dismiss", (*visit).dismiss, access.Close),
		get("/intake", (*visit).intake, access.View),
		post("/intake/losses/:id/acknowledge", (*visit).acknowledgeLoss, access.Close),
		get("/audit", (*visit).audit, access.View),
	}
}

// visit is one request. It is also what a template sees.
type visit struct {
	*pages
	c    echo.Context
	form url.Values

	Operator operator.Operator
	Query    url.Values
	Title    string
	Data     data
}

type data = map[string]any

func (p *pages) visit(c echo.Context, permissions []access.Permission) (v *visit, err error) {
	v = &visit{pages: p, c: c}
	v.Operator, err = p.Operator(c, permissions...)
	c.Set("operator", v.Operator)
	if err != nil {
		return nil, err
	}
	v.Query, err = web.Query(c)
	if err != nil {
		return nil, err
	}
	err = parseForm(c.Request())
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		err = operator.Refuse(operator.Invalid, "The form cannot be read.")
	}
	v.form = c.Request().PostForm
	return v, err
}

// parseForm makes a field of each uploaded file. None goes to the disk, since a body is smaller than what may stay in memory.
func parseForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	if err := r.ParseMultipartForm(web.MaxBody); errors.Is(err, http.ErrNotMultipart) {
		return nil
	} else if err != nil {
		return err
	}
	for name := range r.MultipartForm.File {
		file, _, err := r.FormFile(name)
		if err != nil {
			return err
		}
		content, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		r.PostForm.Set(name, string(content))
	}
	maps.DeleteFunc(r.PostForm, func(name string, _ []string) bool { // a file field that was left empty
		return strings.HasSuffix(name, "-file") && r.MultipartForm.File[name] == nil
	})
	return nil
}

// number returns the number in a field of the form, or nil if that is blank.
func (v *visit) number(name string) (*int, error) {
	typed := strings.TrimSpace(v.form.Get(name))
	if typed == "" {
		return nil, nil
	}
	n, err := text.Count(typed)
	if err != nil {
		return nil, operator.Refuse(operator.Invalid, "The %s: %s.", name, text.Name(err.Error()))
	}
	return &n, nil
}

func (v *visit) ctx() context.Context { return v.c.Request().Context() }

func (v *visit) fromScript() bool { return v.c.Request().Header.Get(scriptHeader) != "" }

func (v *visit) paging() operator.Paging { return web.Paging(maps.Clone(v.Query)) }

func (v *visit) show(page, title string, d data, errs ...error) error {
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	return v.render(http.StatusOK, page, title, d)
}

func (v *visit) render(status int, page, title string, d data) error {
	v.Title, v.Data = title, d
	var html bytes.Buffer
	if err := v.templates[page]().ExecuteTemplate(&html, "frame", v); err != nil {
		return err
	}
	return v.c.HTMLBlob(status, html.Bytes())
}

// goTo leads on from a form, unless its action has failed.
func (v *visit) goTo(route string, err error) error {
	if proposed, ok := errors.AsType[*operator.Proposed](err); ok {
		return v.redirect("/operations/" + proposed.ID.String())
	} else if err != nil {
		return err
	}
	return v.redirect(route)
}

func (v *visit) redirect(route string) error {
	if v.fromScript() { // fetch would follow a redirect, and the page would be loaded twice
		v.c.Response().Header().Set("Location", v.Public.Path+route)
		return v.c.NoContent(http.StatusNoContent)
	}
	return v.c.Redirect(http.StatusSeeOther, v.Public.Path+route)
}

func (p *pages) beginSignIn(c echo.Context) error {
	issuer, err := p.oidc.Begin(c.Response(), c.Request(), c.Request().URL.RequestURI())
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusFound, issuer)
}

func (p *pages) finishSignIn(c echo.Context) error {
	route, err := p.oidc.Finish(c.Response(), c.Request())
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, p.Public.String()+route)
}

func (p *pages) signOut(c echo.Context) error {
	if err := p.oidc.SignOut(c.Response(), c.Request()); err != nil {
		return err
	}
	v := &visit{pages: p, c: c}
	return v.render(http.StatusOK, "notice", "Signed out", data{"Detail": "You may still be signed in at your identity provider."})
}
