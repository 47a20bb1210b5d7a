// Package jeapimport copies the PostgreSQL database of jEAP's Error Handling Service into a Store.
package jeapimport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Import is one copy from jEAP's database. It can be run any number of times.
type Import struct {
	From  Database
	Store p.Store
	// Prepare makes the Store ready, once the source has passed its checks.
	Prepare func(context.Context) error
	// Clusters are ours, the main one first. Renamed maps jEAP's names to ours.
	Clusters []string
	Renamed  map[string]string
	// ClusterOf names the cluster that a topic is known to be on, or returns "".
	ClusterOf func(topic, reportedOn string) string
	// Groups groups the errors that jEAP has not.
	Groups grouping.Grouper
	// Progress receives progress messages. It may be nil.
	Progress io.Writer
	Log      *zap.Logger
}

type run struct {
	Import
	source   *source
	attempts attempts

	total, read, added, updated, duplicates int
	shown                                   time.Time
}

// Run copies a snapshot, and fails unless all of it is in the Store afterwards.
func (im Import) Run(ctx context.Context) error {
	source, err := open(ctx, im.From)
	if err != nil {
		return err
	}
	defer func() { _ = source.conn.Close(ctx) }()
	r := &run{Import: im, source: source, shown: time.Now()}
	for _, step := range []func(context.Context) error{r.checkClusters, r.Prepare, r.copy, r.compare} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) copy(ctx context.Context) error {
	r.printf("Copying %d errors from the schema %s.", r.total, r.source.schema)
	if err := stream(ctx, r.source, selectErrors, r.copyErrors); err != nil {
		return err
	}
	if r.duplicates > 0 {
		r.printf("%d of them repeat a report that was stored already, and say so.", r.duplicates)
	}
	r.printf("Copying tickets, notes and the audit trail.")
	if err := stream(ctx, r.source, selectGroups, r.copyGroups); err != nil {
		return err
	}
	return stream(ctx, r.source, selectAudit, r.copyAudit)
}

// checkClusters refuses messages that could not be resent, and counts the errors on the way.
func (r *run) checkClusters(ctx context.Context) error {
	type row struct {
		Name, Topic string
		State       es.State
		Errors      int
	}
	var unknown []string
	const query = `SELECT coalesce(message_cluster_name, '') AS name, coalesce(message_topic, '') AS topic, state, count(*) AS errors
		FROM {error} e LEFT JOIN {causing_event} c ON c.id = causing_event_id GROUP BY 1, 2, 3`
	err := stream(ctx, r.source, query, func(_ context.Context, rows []row) error {
		for _, row := range rows {
			r.total += row.Errors
			if name, known := r.cluster(row.Name, row.Topic); !known && row.State.Unresolved() {
				unknown = append(unknown, name)
			}
		}
		return nil
	})
	for _, name := range slices.Compact(slices.Sorted(slices.Values(unknown))) {
		err = errors.Join(err, fmt.Errorf("jEAP has unresolved errors on the cluster %q, but ours are %q: "+
			"set EHS_KAFKA_CLUSTER_NAME or EHS_OTHER_CLUSTERS, or say which is meant, as in --cluster %s=%s",
			name, r.Clusters, name, r.Clusters[0]))
	}
	return err
}

// cluster returns our name for the cluster of a topic, given jEAP's name for it. An empty name means the main cluster.
func (r *run) cluster(name, topic string) (ours string, known bool) {
	name = cmp.Or(strings.TrimSpace(name), r.Clusters[0])
	for theirs, ours := range r.Renamed {
		if strings.EqualFold(strings.TrimSpace(theirs), name) {
			name = strings.TrimSpace(ours)
			break
		}
	}
	if listed := r.ClusterOf(topic, name); listed != "" {
		return listed, true
	}
	i := slices.IndexFunc(r.Clusters, func(ours string) bool { return strings.EqualFold(ours, name) })
	if i < 0 {
		return text.Name(name), false
	}
	return r.Clusters[i], true
}

func (r *run) printf(format string, args ...any) {
	if r.Progress != nil {
		_, _ = fmt.Fprintf(r.Progress, format+"\n", args...)
	}
}

func mapped[From, To any](all []From, f func(From) To) []To {
	result := make([]To, len(all))
	for i, one := range all {
		result[i] = f(one)
	}
	return result
}
