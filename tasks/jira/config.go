package jira

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/internal/remote"
)

// Deployment is the kind of Jira.
type Deployment string

// The deployments.
const (
	// DataCenter gets version 2 of the API, with wiki markup.
	DataCenter Deployment = "datacenter"
	// Cloud gets version 3, with the Atlassian Document Format.
	Cloud Deployment = "cloud"
)

// cloudGateway is the host for Cloud's scoped tokens. It serves the API, but no ticket pages.
const cloudGateway = "api.atlassian.com"

// Config says where tickets are created. The files are read for each ticket.
type Config struct {
	// URL is Jira's base URL, with its context path if it has one.
	URL string
	// Deployment is Cloud for a URL at atlassian.net or api.atlassian.com, and else DataCenter, unless it is set.
	Deployment Deployment
	// Project is the key of the project for tickets that name none.
	Project string
	// IssueType is the type's name. Default: "Bug".
	IssueType string
	// Summary may hold {message-type}, {source}, {error-code}, {group-id}, {group-created-datetime} and
	// {error-count}. Default: "Processing of '{message-type}' from '{source}' fails with '{error-code}'".
	Summary string

	// Token is a personal access token on Data Center. On Cloud it is an API token, and Username its account's email address.
	Token, TokenFile string
	// Username and Password sign in if there is no token.
	Username, Password, PasswordFile string

	// Timeout bounds each request. Default: 20 seconds.
	Timeout time.Duration
	// Transport makes the requests. Default: http.DefaultTransport.
	Transport http.RoundTripper
}

// applyDefaults also checks the fields, and returns the URL that Jira's paths are added to.
func (c *Config) applyDefaults(check *remote.Check) *url.URL {
	base := check.BaseURL("URL", c.URL)
	// People paste the address of a page, or of the API.
	base.Path = regexp.MustCompile(`/(rest/api|browse|secure|projects)(/.*)?$`).ReplaceAllString(base.Path, "")
	base.Host = strings.ToLower(base.Host)
	c.Deployment = Deployment(strings.ToLower(text.Keyword(string(c.Deployment))))
	if strings.HasSuffix(base.Hostname(), ".atlassian.net") {
		c.Deployment, base.Path = cmp.Or(c.Deployment, Cloud), ""
	} else if base.Hostname() == cloudGateway {
		c.Deployment = cmp.Or(c.Deployment, Cloud)
	}
	c.Deployment, c.Project = cmp.Or(c.Deployment, DataCenter), strings.ToUpper(strings.TrimSpace(c.Project))
	c.IssueType, c.Timeout = cmp.Or(strings.TrimSpace(c.IssueType), "Bug"), cmp.Or(c.Timeout, 20*time.Second)
	c.Summary = cmp.Or(strings.TrimSpace(c.Summary), "Processing of '{message-type}' from '{source}' fails with '{error-code}'")

	check.That(c.Deployment == Cloud || c.Deployment == DataCenter, "Deployment",
		"%q is no kind of Jira: write cloud or datacenter", c.Deployment)
	check.That(regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`).MatchString(c.Project), "Project", "write the project's key, such as OPS in OPS-12")
	unknown := regexp.MustCompile(`\{[\w -]*\}`).FindString(summary(c.Summary, tasks.Ticket{}))
	check.That(unknown == "", "Summary",
		"%s is none of {message-type}, {source}, {error-code}, {group-id}, {group-created-datetime} and {error-count}", unknown)
	check.That(c.Timeout > 0, "Timeout", "%s is not positive", c.Timeout)
	return base
}

func (c *Config) authorization(check *remote.Check) http.Header {
	token, tokenRead := check.Secret("Token", c.Token, c.TokenFile)
	password, passwordRead := check.Secret("Password", c.Password, c.PasswordFile)
	token = strings.TrimSpace(token)
	if token != "" && c.Deployment != Cloud {
		return http.Header{"Authorization": {"Bearer " + token}}
	}
	password = cmp.Or(token, password)
	if tokenRead && passwordRead {
		check.That(password != "", "Token", "give a token, or a user's name and password")
		check.That(password == "" || c.Username != "", "Username", "name the user; on Cloud that is the account's email address")
	}
	return http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+password))}}
}
