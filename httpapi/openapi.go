package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

type object = map[string]any

// describe returns the OpenAPI document of the routes.
func describe(routes []route, basePath string) object {
	paths, named := map[string]object{}, schemas{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = named.operation(r)
	}
	limits := fmt.Sprintf("Limits: a body of %d MiB, a page of %d, a filter or regular expression of %d characters, "+
		"a reason of %d, notes of %d. Counts stop at %d.",
		web.MaxBody>>20, operator.MaxPage, operator.MaxSearch, operator.MaxReason, operator.MaxNotes, operator.MaxCount)
	return object{
		"openapi": "3.0.3",
		"info":    object{"title": "Error Handling Service", "version": database.Release, "description": limits},
		"servers": []object{{"url": basePath + prefix}},
		"paths":   paths,
		"components": object{"schemas": named, "securitySchemes": object{
			"bearer": object{"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}, "basic": object{"type": "http", "scheme": "basic"},
		}},
		"security": []object{{"bearer": []string{}}, {"basic": []string{}}},
	}
}

// schemas holds the schema of each struct by its name.
type schemas object

func (named schemas) operation(r route) object {
	parameters := []object{}
	if strings.Contains(r.path, "{id}") {
		parameters = append(parameters, object{"name": "id", "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range r.parameters {
		parameters = append(parameters, object{
			"name": p.name, "in": "query", "description": p.description, "schema": object{"type": "string"},
		})
	}
	content := object{}
	for _, media := range r.media {
		content[media] = object{}
	}
	if len(r.media) == 0 && r.status != http.StatusNoContent {
		content["application/json"] = object{"schema": named.of(r.response)}
	}
	operation := object{
		"summary": r.summary, "parameters": parameters, "x-permissions": append([]access.Permission{}, r.permissions...),
		"operationId": strings.ToLower(r.method) + strings.NewReplacer("/", "-", "{id}", "one").Replace(r.path),
		"responses": object{
			fmt.Sprint(r.status): object{"description": http.StatusText(r.status), "content": content},
			"default": object{
				"description": "400 bad input, 401 not signed in, 403 a missing permission, 404, " +
					"409 dealt with meanwhile or refused by Kafka, 413, 503",
				"content": object{"application/problem+json": object{"schema": named.of(reflect.TypeFor[problem]())}},
			},
		},
	}
	if r.optional() {
		operation["responses"].(object)["204"] = object{"description": http.StatusText(http.StatusNoContent), "content": object{}}
	}
	if r.mayPropose {
		operation["responses"].(object)["202"] = object{
			"description": "Nothing was done yet: this operation waits for approval",
			"content":     object{"application/json": object{"schema": named.of(reflect.TypeFor[operator.Operation]())}},
		}
	}
	if r.request != nil && r.request != reflect.TypeFor[none]() {
		operation["requestBody"] = object{"content": object{"application/json": object{"schema": named.of(r.request)}}}
	}
	return operation
}

func (named schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[uuid.UUID]():
		return object{"type": "string", "format": "uuid"}
	case reflect.TypeFor[errorstate.State]():
		return object{"type": "string", "enum": errorstate.States()}
	case reflect.TypeFor[json.RawMessage]():
		return object{"nullable": true}
	case reflect.TypeFor[operator.Bytes]():
		return object{"type": "object", "nullable": true, "minProperties": 1, "maxProperties": 1, "properties": object{
			"text": object{"type": "string"}, "base64": object{"type": "string", "format": "byte"},
		}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return named.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": named.of(t.Elem())}
	case reflect.Struct:
		name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		named[name] = named.ofStruct(t)
		return object{"$ref": "#/components/schemas/" + name}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	default:
		return object{"type": "integer", "format": "int64"}
	}
}

func (named schemas) ofStruct(t reflect.Type) object {
	properties, schema := object{}, object{"type": "object"}
	var required []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		properties[name] = named.of(field.Type)
		if !optional {
			required = append(required, name)
			schema["required"] = required
		}
	}
	schema["properties"] = properties
	return schema
}
