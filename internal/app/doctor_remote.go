package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/tasksync"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/agir"
	"github.com/ehs/ehs/tasks/jira"
	"github.com/ehs/ehs/tasks/webhook"
)

// examineRegistries asks for a schema that does not exist, with an id of each kind. Only a registry that lets us in says so.
func (c *Config) examineRegistries(ctx context.Context) findings {
	return examineEach(ctx, c.Clusters(), func(ctx context.Context, cluster *Cluster) (f findings) {
		if cluster.Registry == nil {
			return nil
		}
		var fault error
		for _, id := range []registry.ID{{Number: math.MaxInt32}, {Framing: registry.Glue, UUID: uuid.New()}} {
			if _, err := cluster.Registry.Schema(ctx, id); !errors.Is(err, registry.ErrNotFound) {
				fault = cmp.Or(fault, err)
			}
		}
		f.conclude("schema registry", fault, "It answers.", "Looking up a schema fails. Check EHS_SCHEMA_REGISTRY_* or EHS_GLUE_*.")
		return c.onCluster(cluster, f)
	})
}

func (c *Config) examineIssuers(ctx context.Context) (f findings) {
	if c.Auth == "none" {
		f.add(warned, "sign-in", "Whoever reaches the service may do everything. Replace EHS_AUTH=none before production.")
	}
	if c.Auth != "oidc" {
		return f
	}
	public, _ := url.Parse(c.HTTP.PublicURL) // validated
	oidc := web.NewOIDC(c.OIDC, web.Mapping{}, public, nil, c.Now)
	if c.OIDC.Issuer != "" {
		f.conclude("issuer", oidc.CheckIssuer(ctx),
			"It gives its keys. The client must allow the redirect to "+public.String()+web.CallbackPath,
			"It cannot be used. Check EHS_OIDC_ISSUER, which must be exactly the iss of its tokens.")
	}
	return append(f, examineEach(ctx, c.OIDC.JEAP.Issuers, func(ctx context.Context, i access.JEAPIssuer) (f findings) {
		f.conclude(fmt.Sprintf("jEAP issuer %q", i.Issuer), oidc.CheckJEAPIssuer(ctx, i.Issuer), "It gives its keys.",
			"Its keys cannot be fetched. Check its entry in EHS_JEAP_ISSUERS.")
		return f
	})...)
}

// examineTasks checks each place that tasks or tickets go to, once.
func (c *Config) examineTasks(ctx context.Context) findings {
	if c.ObserveOnly {
		return nil
	}
	type place struct {
		name, setting string
		manager       tasks.TaskManager
	}
	places, projects := []place{{"tasks", "EHS_WEBHOOK_URL", c.TaskManager}}, []string{""}
	seen := map[*tasksync.Destination]bool{nil: true}
	for _, o := range c.owners {
		if !seen[o.destination] {
			seen[o.destination] = true
			places = append(places, place{"tasks of " + o.pattern, "the rule's webhook in EHS_SERVICES", o.destination.Manager})
		}
		projects = append(projects, o.project)
	}
	found := examineEach(ctx, places, func(ctx context.Context, p place) (f findings) {
		switch manager := p.manager.(type) {
		case tasks.Inbox:
		case *agir.Manager:
			f.conclude(p.name, manager.Check(ctx), "Agir answers, and the client gets a token.", "Agir cannot be used. Check EHS_AGIR_*.")
		case *webhook.Manager:
			f.conclude(p.name, manager.Check(ctx), "The webhook's server answers. Nothing was posted, so its path and secret are untried.",
				"The webhook's server does not answer. Check "+p.setting+".")
		default:
			f.add(warned, p.name, "A TaskManager of your own is not checked.")
		}
		return f
	})
	tracker, isJira := c.Tracker.(*jira.Tracker)
	if !isJira {
		return found
	}
	return append(found, examineEach(ctx, distinct(projects), func(ctx context.Context, project string) (f findings) {
		f.conclude(strings.TrimSpace("Jira "+project), tracker.Check(ctx, project), "The user may create tickets.",
			"No ticket can be created. Check EHS_JIRA_*, and the project in Jira.")
		return f
	})...)
}
