package jira

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ehs/ehs/tasks/internal/remote"
)

// Check returns nil if the user may create tickets of the issue type in the project, or in the Config's for "". It creates none.
func (t *Tracker) Check(ctx context.Context, project string) error {
	project = cmp.Or(project, t.config.Project)
	var described struct{ IssueTypes []struct{ Name string } }
	if err := t.get(ctx, "project/"+project, nil, &described); err != nil {
		return fmt.Errorf("project %s: %w", project, err)
	}
	var types []string
	for _, issueType := range described.IssueTypes {
		types = append(types, issueType.Name)
	}
	if !slices.ContainsFunc(types, func(name string) bool { return strings.EqualFold(name, t.config.IssueType) }) {
		return fmt.Errorf("project %s has no issue type %q, only %q", project, t.config.IssueType, types)
	}
	const create = "CREATE_ISSUES"
	var granted struct {
		Permissions map[string]struct{ HavePermission bool }
	}
	if err := t.get(ctx, "mypermissions", url.Values{"projectKey": {project}, "permissions": {create}}, &granted); err != nil {
		return err
	}
	if !granted.Permissions[create].HavePermission {
		return fmt.Errorf("the user lacks the permission Create Issues in project %s", project)
	}
	return nil
}

func (t *Tracker) get(ctx context.Context, path string, query url.Values, answer any) error {
	var check remote.Check
	header := t.config.authorization(&check)
	if err := check.Err(); err != nil {
		return err
	}
	address := t.base.JoinPath(map[Deployment]string{DataCenter: "rest/api/2", Cloud: "rest/api/3"}[t.config.Deployment], path)
	address.RawQuery = query.Encode()
	body, err := t.client.Do(ctx, http.MethodGet, address.String(), header, nil)
	if err == nil && json.Unmarshal(body, answer) != nil {
		return errors.New("the answer at Jira's URL is no JSON; is a sign-in page in the way?")
	}
	return err
}
