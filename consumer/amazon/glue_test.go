package amazon_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/uuid"

	"github.com/ehs/ehs/consumer/amazon"
	"github.com/ehs/ehs/failure/registry"
)

// glue stands in for a Glue registry named shop.
type glue struct {
	accepts aws.Credentials
	// refusals are answered once, by the call's name.
	refusals map[string]string

	mu       sync.Mutex
	versions map[string]glueVersion
	calls    []string
}

type glueVersion struct{ schema, definition, format, status string }

func startGlue(t *testing.T) (*glue, registry.GlueConfig) {
	isolate(t)
	g := &glue{accepts: own, refusals: map[string]string{}, versions: map[string]glueVersion{}}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	return g, registry.GlueConfig{Region: " EU-Central-2 ", Registry: "shop", Endpoint: server.URL}
}

func (g *glue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	body := must(io.ReadAll(r.Body))
	call, targeted := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")
	var answer map[string]string
	refusal := g.refusals[call]
	delete(g.refusals, call)
	g.calls = append(g.calls, call)
	switch {
	case !targeted || r.Method != http.MethodPost || r.URL.Path != "/" || r.Header.Get("Content-Type") != "application/x-amz-json-1.1":
		refusal = "UnknownOperationException"
	case !signedBy(g.accepts, r, body):
		refusal = "InvalidSignatureException"
	case refusal == "":
		answer, refusal = g.answer(call, body)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if refusal != "" {
		w.WriteHeader(http.StatusBadRequest)
		answer = map[string]string{"__type": refusal, "message": "token " + r.Header.Get("X-Amz-Security-Token")}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (g *glue) answer(call string, body []byte) (answer map[string]string, refusal string) {
	const missing = "EntityNotFoundException"
	type names struct{ RegistryName, SchemaName string }
	var in struct {
		SchemaID, RegistryID                                                     names
		SchemaVersionID, SchemaName, SchemaDefinition, DataFormat, Compatibility string
	}
	_ = json.Unmarshal(body, &in)
	if call == "GetSchemaVersion" {
		v, found := g.versions[in.SchemaVersionID]
		if !found {
			return nil, missing
		}
		return map[string]string{
			"SchemaVersionId": in.SchemaVersionID, "SchemaDefinition": v.definition, "DataFormat": v.format, "Status": v.status,
		}, ""
	}
	if in.SchemaID.RegistryName+in.RegistryID.RegistryName != "shop" {
		return nil, missing
	}
	next := glueVersion{in.SchemaID.SchemaName + in.SchemaName, in.SchemaDefinition, in.DataFormat, "AVAILABLE"}
	exists := false
	for id, v := range g.versions {
		if v.schema == next.schema {
			exists, next.format = true, v.format
			if v.definition == next.definition && call != "CreateSchema" {
				return map[string]string{"SchemaVersionId": id, "Status": v.status}, ""
			}
		}
	}
	id := uuid.NewString()
	switch {
	case call == "RegisterSchemaVersion" && exists:
		if next.definition == "incompatible" {
			next.status = "FAILURE"
		}
		answer = map[string]string{"SchemaVersionId": id, "Status": "PENDING"}
	case call != "CreateSchema":
		return nil, missing
	case exists:
		return nil, "AlreadyExistsException"
	case in.Compatibility != "NONE" || in.DataFormat == "":
		return nil, "InvalidInputException"
	default:
		answer = map[string]string{"SchemaVersionId": id, "SchemaVersionStatus": next.status}
	}
	g.versions[id] = next
	return answer, ""
}

func (g *glue) takeCalls() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := strings.Join(g.calls, " ")
	g.calls = nil
	return calls
}

func TestGlueRegistersAndFindsSchemas(t *testing.T) {
	g, config := startGlue(t)
	const find, add, create = "GetSchemaByDefinition", " RegisterSchemaVersion", " CreateSchema"
	ids := map[string]registry.ID{}
	for _, c := range []struct {
		text, calls string
		raced       bool
	}{
		{`"int"`, find + add + create, false},
		{`"int"`, find, false},
		{`"long"`, find + add + " GetSchemaVersion", false},
		{`"int"`, find + add + create + add, true},
	} {
		if c.raced {
			g.refusals = map[string]string{find: "EntityNotFoundException", add[1:]: "EntityNotFoundException"}
		}
		r := must(amazon.NewGlue(config))
		id, err := r.Register(t.Context(), "orders", registry.Schema{Text: c.text})
		if earlier, seen := ids[c.text]; err != nil || seen && id != earlier {
			t.Fatalf("%s: got %v, %v", c.text, id, err)
		}
		if calls := g.takeCalls(); calls != c.calls {
			t.Errorf("%s took %s, want %s", c.text, calls, c.calls)
		}
		ids[c.text] = id
		for range 2 {
			if got, err := r.Schema(t.Context(), id); err != nil || got.Text != c.text || got.Type != registry.Avro {
				t.Errorf("%s: found %v, %v", c.text, got, err)
			}
		}
		if calls := g.takeCalls(); calls != "GetSchemaVersion" {
			t.Errorf("two lookups took %s", calls)
		}
	}
	_, err := must(amazon.NewGlue(config)).Register(t.Context(), "orders", registry.Schema{Text: "incompatible"})
	wantError(t, err, "FAILURE")
	config.Registry = "mistyped"
	_, err = must(amazon.NewGlue(config)).Register(t.Context(), "orders", registry.Schema{Text: `"int"`})
	wantError(t, err, "check the registry's name")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, registry.ErrNotFound) ||
		strings.Contains(err.Error(), assumed.SessionToken) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestGlueTellsAMissingSchemaFromARefusal(t *testing.T) {
	g, config := startGlue(t)
	look := func(id registry.ID) error {
		_, err := must(amazon.NewGlue(config)).Schema(t.Context(), id)
		return err
	}
	unknown := registry.ID{Framing: registry.Glue, UUID: uuid.New()}
	config.RoleARN = role
	wantError(t, look(unknown), "InvalidSignatureException: check the region")
	g.accepts = assumed
	for _, id := range []registry.ID{unknown, {Number: 1}} {
		if err := look(id); !errors.Is(err, registry.ErrNotFound) {
			t.Errorf("%v: %v", id, err)
		}
	}
	g.refusals["GetSchemaVersion"] = "AccessDeniedException"
	wantError(t, look(unknown), "glue:GetSchemaVersion with AccessDeniedException: allow it")
	config.RoleARN += "-other"
	wantError(t, look(unknown), "sts:AssumeRole with AccessDenied")
}

func TestGlueSettingsAreChecked(t *testing.T) {
	isolate(t)
	for want, config := range map[string]registry.GlueConfig{
		"set AWS_REGION": {},
		"no AWS region":  {Region: "Zurich"},
		"no role's ARN":  {Region: region, RoleARN: "ehs"},
		"must look like": {Region: region, Endpoint: "127.0.0.1:1"},
	} {
		_, err := amazon.NewGlue(config)
		wantError(t, err, want)
	}
}
