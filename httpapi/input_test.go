package httpapi_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/web"
)

func TestBadInputGetsItsProblem(t *testing.T) {
	t.Parallel()
	w := start(t)
	e, closed, letter := w.fail("billing"), w.fail("billing").ID.String(), w.deadLetter()
	w.want(204, "POST /errors/"+closed+"/close", `{"reason": "r"}`)
	ids := strings.NewReplacer("{open}", e.ID.String(), "{closed}", closed, "{group}", e.GroupID.String(),
		"{draft}", w.draft(""), "{letter}", letter)
	for status, requests := range map[int][]string{
		400: {
			"GET /errors?servise=a", "GET /errors?a=%zz", "GET /errors?service=a;b", "GET /errors?%00=1", "GET /me?limit=1",
			"GET /errors?limit=0", "GET /errors?limit=501", "GET /errors?limit=-1", "GET /errors?limit=x", "GET /errors?limit=1&LIMIT=2",
			"GET /errors?cursor=x", "GET /errors?sort=x", "GET /errors?state=x",
			"GET /errors?id=x", "GET /errors?from=x", "GET /errors?stuck=x",
			"GET /errors?stack=(", "GET /errors?stack=" + strings.Repeat("a", 1001), "GET /errors?q=a&q=b",
			"GET /export?format=xml", "GET /export?stack=(", "GET /export?format=csv&state=x", "GET /overview?window=1s",
			"GET /groups?cursor=x", "GET /groups?service=a&service=b", "GET /audit?cursor=x",
			"GET /dead-letters?cursor=x", "GET /operations/{draft}/items?state=x",
			"POST /errors/{open}/close", `POST /errors/{open}/close {"reason": " "}`,
			`POST /errors/{open}/close {"reason": "` + strings.Repeat("a", 1001) + `"}`,
			`POST /errors/{open}/resend {`, `POST /errors/{open}/resend {}}`,
			`POST /errors/{open}/resend {} {}`, `POST /errors/{open}/resend []`,
			`POST /errors/{open}/resend {"reason": 1}`, `POST /errors/{open}/resend {"raeson": "r"}`, "POST /errors/{open}/resend \xff\x00",
			"POST /errors/{open}/edit-and-resend", `POST /errors/{open}/edit-and-resend {"value": "{"}`,
			`POST /errors/{open}/edit-and-resend {"value": ""}`,
			`POST /errors/{open}/edit-and-resend {"headers": [{"key": "k", "value": "v"}]}`,
			"POST /errors/{open}/edit-and-resend {\"value\": \"[\\\"caf\xe9\\\"]\"}",
			`PATCH /groups/{group} {"ticket": "` + strings.Repeat("a", 101) + `"}`,
			"POST /operations", `POST /operations?all=true {"action": "x"}`, `POST /operations?all=true {"action": "resend", "rate": -1}`,
			`POST /operations?code=x&service= {"action": "resend"}`, `POST /operations?all=true&id=%20 {"action": "resend"}`,
			`POST /dead-letters/dismiss {"ids": []}`, `POST /dead-letters/reactivate {"ids": ["{letter}"]}`,
		},
		404: {
			"GET /nothing", "GET /errors/x", "GET /errors/{group}", "GET /groups/{open}", "GET /operations/{open}", "POST /errors/{open}/x",
			"GET /dead-letters/0-99", `POST /dead-letters/dismiss {"ids": ["x"]}`,
		},
		405: {"DELETE /errors"},
		409: {
			"POST /errors/{closed}/resend", `POST /errors/{closed}/close {"reason": "r"}`,
			"POST /errors/{open}/reopen", "POST /operations/{draft}/pause",
			`PATCH /groups/{group} {"ticket": "a", "version": 99}`, `POST /errors/{closed}/edit-and-resend {"value": "[]"}`,
		},
		413: {
			`POST /errors/{open}/close {"reason": "` + strings.Repeat("a", web.MaxBody) + `"}`,
			"POST /errors/{open}/resend {}" + strings.Repeat(" ", web.MaxBody),
		},
	} {
		for _, request := range requests {
			parts := append(strings.SplitN(ids.Replace(request), " ", 3), "")
			w.want(status, parts[0]+" "+parts[1], parts[2])
		}
	}
}

func TestAnOperationOnEveryErrorMustBeAskedFor(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.fail("billing")
	w.fail("payroll")
	refused := func(query, body, advice string) {
		t.Helper()
		if answer := w.want(400, "POST /operations?"+query, body).body; !strings.Contains(string(answer), advice) {
			t.Errorf("%s: %s", query, answer)
		}
	}
	for _, query := range []string{"", "&", "all=", "all=false", "state=all", "state=open,all&"} {
		refused(query, `{"action": "close", "reason": "r"}`, "all=true")
		refused(query, `{"action": "resend", "draft": true}`, "all=true")
	}
	queries := []string{
		"stack=%7C", "stack=.*.*", "state=unresolved&stack=%7C", "service=billing&stack=Timeout%7C", "all=true&stack=%7C",
	}
	for _, query := range queries {
		refused(query, `{"action": "resend"}`, "stack matches every error")
		refused(query, `{"action": "erase", "reason": "r"}`, "stack matches every error")
	}
	refused("service=", `{"action": "resend"}`, "service is empty")
	refused("all=maybe", `{"action": "resend"}`, "maybe")
	for _, query := range []string{"", "all=true"} {
		refused(query, `{"action": "Erase", "reason": "r"}`, "Erasing needs a filter")
	}
	for query, want := range map[string]int{
		"all=true": 2, "ALL=Yes": 2, "all=1&state=all": 2, "all=true&service=billing": 1, "all=false&state=open": 2,
	} {
		if op := read[struct{ Total int }](w, "POST /operations?"+query, `{"action": "close", "draft": true}`); op.Total != want {
			t.Errorf("%s selects %d errors, want %d", query, op.Total, want)
		}
	}
}

func TestAPauseOfEveryServiceNamesNone(t *testing.T) {
	t.Parallel()
	w := start(t)
	for _, blank := range []string{`"service": ""`, `"service": " "`, `"groupId": ""`, `"groupId": "` + uuid.Nil.String() + `"`} {
		w.want(400, "POST /pauses", `{"reason": "r", `+blank+`}`)
	}
	w.want(200, "POST /pauses", `{"reason": "r"}`)
	if pauses := read[struct{ Pauses []any }](w, "GET /holds", "").Pauses; len(pauses) != 1 {
		t.Errorf("the pauses are %v", pauses)
	}
}

func TestNoOddValueFailsTheService(t *testing.T) {
	t.Parallel()
	w := start(t)
	e, draft := w.fail("billing"), w.draft("")
	cursor := func(order, value string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(order + " " + uuid.NewString() + " " + value))
	}
	odd := []string{
		"\x00", "a\xff", "'\"%_\\", "-1", "99999999999999999999", "9223372036854775807",
		"0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "106000d", "NaN", ",",
		"(a{1000}){1000}", "7-0", "0-9223372036854775807", uuid.Nil.String(),
		cursor("failed_at true", "0000-01-01T00:00:00Z"), cursor(" true", "\x00"),
	}
	try := func(line, body string) {
		if a := w.do(line, body); a.status >= 500 {
			t.Errorf("%s %s: %s", line, body, a.body)
		}
	}
	for pattern, route := range w.routes {
		id := map[string]string{"groups": e.GroupID.String(), "operations": draft}[strings.Split(route.Path, "/")[1]]
		body := map[string]string{"POST /operations": `{"action": "resend", "draft": true}`}[pattern]
		for _, value := range odd {
			for _, p := range route.Operation.Parameters {
				if p.Value.In == "path" {
					try(strings.ReplaceAll(pattern, "{id}", url.PathEscape(value)), "")
				} else {
					try(strings.ReplaceAll(pattern, "{id}", id)+"?"+p.Value.Name+"="+url.QueryEscape(value), body)
				}
			}
		}
	}
	const text = `"a\u0000\ud800"`
	try("PATCH /groups/"+e.GroupID.String(), `{"ticket": `+text+`, "notes": `+text+`}`)
	try("POST /dead-letters/reactivate", `{"ids": ["`+w.deadLetter()+`"], "topic": `+text+`, "service": `+text+`}`)
	edit := `{"reason": ` + text + `, "headers": [{"key": ` + text + `, "value": {"text": ` + text + `}}]}`
	try("POST /errors/"+e.ID.String()+"/edit-and-resend", edit)
}
