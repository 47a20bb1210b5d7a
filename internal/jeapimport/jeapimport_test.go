package jeapimport

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
)

func TestURLsAsPeoplePasteThem(t *testing.T) {
	for database, want := range map[Database]string{
		{URL: "postgresql://ann:p%40ss@db:6543/jeap?sslmode=disable&application_name=x"}: "" +
			"ann|p@ss|db:6543/jeap||plain|1",
		{URL: ` "JDBC:PostgreSQL://db:5432/jeap?user=ann&password=a%26b+c;&currentSchema=data,public&sslMode=DISABLE" `}: "" +
			"ann|a&b c;|db:5432/jeap|data|plain|0",
		{URL: "jdbc:aws-wrapper:postgresql://db/jeap?ssl=true&wrapperPlugins=failover", User: " bob ", Password: "pw"}: "" +
			"bob|pw|db:5432/jeap||verified|0",
		{URL: "jdbc:postgresql://db/jeap?ssl&sslfactory=org.postgresql.ssl.NonValidatingFactory&user=a&password=b"}: "" +
			"a|b|db:5432/jeap||encrypted|0",
		{URL: "postgres://ann:old@db/jeap?search_path=a&sslmode=disable", User: "bob", Password: "new", Schema: `"My Data"`}: "" +
			"bob|new|db:5432/jeap|My Data|plain|0",
	} {
		c, schema, err := database.parse()
		if err != nil {
			t.Fatalf("%s: %v", database.URL, err)
		}
		security := "plain"
		if c.TLSConfig != nil {
			security = map[bool]string{true: "encrypted", false: "verified"}[c.TLSConfig.InsecureSkipVerify]
		}
		got := fmt.Sprintf("%s|%s|%s:%d/%s|%s|%s|%d",
			c.User, c.Password, c.Host, c.Port, c.Database, schema, security, len(c.RuntimeParams))
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", database.URL, got, want)
		}
	}
	for _, bad := range []string{"", "jdbc:h2:mem:s3cr3t", "postgres://a:s3cr3t%zz@db/jeap", "jdbc:postgresql://db/jeap?password=s3cr3t%"} {
		if _, _, err := (Database{URL: bad}).parse(); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestClusters(t *testing.T) {
	r := run{Import: Import{
		Clusters:  []string{"main", "aws"},
		ClusterOf: func(topic, _ string) string { return map[string]string{"cloud.orders": "aws"}[topic] },
		Renamed:   map[string]string{" BIT": "Main"},
	}}
	for given, want := range map[[2]string]string{
		{"", "orders"}: "main true", {"bit", "orders"}: "main true", {"AWS", "orders"}: "aws true",
		{"bit", "cloud.orders"}: "aws true", {"old", "orders"}: "old false",
	} {
		if name, known := r.cluster(given[0], given[1]); fmt.Sprint(name, " ", known) != want {
			t.Errorf("%q: got %s %t, want %s", given, name, known, want)
		}
	}
}

func TestTraceIDs(t *testing.T) {
	const whole = "4bf92f3577b34da6a3ce929d0e0e4736"
	for want, row := range map[string]errorRow{
		"":                                 {TraceText: "n/a"},
		whole:                              {TraceText: strings.ToUpper(whole), TraceLow: 1},
		"0000000000000002ffffffffffffffff": {TraceText: "ffffffffffffffff", TraceHigh: 2, TraceLow: -1},
		"0000000000000000a3ce929d0e0e4736": {TraceText: whole[16:]},
	} {
		if got := row.traceID(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAuditIDsFollowTheirTimes(t *testing.T) {
	before := uuid.Nil
	for i := range 2000 {
		id := auditRow{ID: uuid.New(), Created: time.UnixMicro(1_700_000_000_000_000 + int64(i))}.orderedID()
		if bytes.Compare(id[:], before[:]) <= 0 || id.Version() != 7 {
			t.Fatalf("%s follows %s", id, before)
		}
		before = id
	}
}

func TestASecondImportUndoesNothingAndLeavesNoTaskOpen(t *testing.T) {
	none, jeaps, own := uuid.Nil, uuid.New(), uuid.New()
	in := func(state es.State, task uuid.UUID) es.Error {
		e := es.Error{State: state, TaskID: task}
		errorRow{Modified: time.Now(), DueAt: new(time.Now())}.schedule(&e)
		return e
	}
	for _, c := range [][3]es.Error{ // ours, theirs, and what follows
		{in(es.TemporaryRetryPending, none), in(es.TemporaryRetried, none), in(es.TemporaryRetried, none)},
		{in(es.TemporaryRetried, none), in(es.TemporaryRetryPending, none), in(es.TemporaryRetried, none)},
		{in(es.SendToManualTask, none), in(es.Permanent, jeaps), in(es.Permanent, jeaps)},
		{in(es.SendToManualTask, own), in(es.Permanent, jeaps), in(es.SendToManualTask, own)},
		{in(es.Permanent, own), in(es.SendToManualTask, none), in(es.Permanent, own)},
		{in(es.Permanent, jeaps), in(es.Deleted, jeaps), in(es.Deleted, jeaps)},
		{in(es.Permanent, own), in(es.PermanentRetried, none), in(es.ResolveOnManualTask, own)},
		{in(es.Deleted, jeaps), in(es.Permanent, jeaps), in(es.Deleted, jeaps)},
		{in(es.Deleted, jeaps), in(es.PermanentRetried, jeaps), in(es.Deleted, jeaps)},
		{in(es.Deleted, none), in(es.Permanent, jeaps), in(es.DeleteOnManualTask, jeaps)},
		{in(es.ResolveOnManualTask, jeaps), in(es.Deleted, jeaps), in(es.PermanentRetried, jeaps)},
	} {
		got, want := c[0], c[2]
		changed := applyJEAPChanges(&got, c[1])
		if got.State != want.State || got.TaskID != want.TaskID ||
			got.DueAt.IsZero() != want.DueAt.IsZero() || got.ResolvedAt.IsZero() != want.ResolvedAt.IsZero() ||
			changed != (c[0].State != want.State) || applyJEAPChanges(&got, c[1]) {
			t.Errorf("%s here and %s there: changed is %t, with %+v", c[0].State, c[1].State, changed, got)
		}
	}
}
