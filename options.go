package ehs

import (
	"cmp"
	"os"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

// Option sets up a Service. Options add up, in any order:
//
//   - Of two values for one thing, the later counts. For an option with a single value, zero selects the default.
//   - A field that is left at zero, or an empty list, keeps what earlier options set. Lists are replaced, never joined.
//   - A secret and its file are one thing, so a later Password replaces an earlier PasswordFile.
//   - A password, secret or token source is not sent to another server than the one that it was given with.
//     If a later option replaces the address, give the secret again.
type Option app.Option

// set is for an option with one value, and merge for one with a struct or a list.
func set(assign func(*app.Config)) Option { return Option(app.Set(assign)) }
func merge(fill func(*app.Config)) Option { return Option(app.Merge(fill)) }

func configure(options []Option) *app.Config {
	converted := make([]app.Option, len(options))
	for i, option := range options {
		converted[i] = app.Option(option)
	}
	return app.NewConfig(converted...)
}

// FromEnv reads the EHS_ environment variables, which docs/settings.md lists.
func FromEnv() Option { return Option(app.FromEnv(os.Environ)) }

// WithSystem names the business system, and so the owner of the database. Required.
func WithSystem(name string) Option { return set(func(c *app.Config) { c.System = name }) }

// WithPreviousSystem lets a renamed system take over the database that it had under its former name.
func WithPreviousSystem(name string) Option {
	return set(func(c *app.Config) { c.PreviousSystem = name })
}

// WithServiceName names this service and its consumer group. Default: <system>-error-handling-service.
func WithServiceName(name string) Option {
	return set(func(c *app.Config) { c.ServiceName = name })
}

// WithKafka says how to reach the main Kafka cluster, which has the dead letter topic. Required without WithJMS.
func WithKafka(kafka Kafka) Option { return merge(func(c *app.Config) { c.Kafka = kafka }) }

// JMS says how to reach a JMS broker, and which of its queues to read.
type JMS struct {
	// URL is amqp://host:5672, or amqps://host:5671 for TLS.
	URL string
	// PasswordFile is read again for each connection.
	User, Password, PasswordFile string
	// CAFile has the PEM certificates to trust. CertFile and KeyFile are for mutual TLS.
	CAFile, CertFile, KeyFile string
	// ErrorQueues are names, with * for any characters. Default: DLQ.
	ErrorQueues []string
}

// WithJMS adds a JMS broker, beside Kafka or in place of it. It needs the option WithArtemis of package failure/jms.
func WithJMS(jms JMS) Option { return merge(func(c *app.Config) { c.JMS = broker.JMSConfig(jms) }) }

// WithClusterName names the main cluster on errors and in metrics. Default: "default".
func WithClusterName(name string) Option {
	return set(func(c *app.Config) { c.ClusterName = name })
}

// Cluster is a further Kafka cluster.
type Cluster struct {
	// Name is stored with the cluster's errors, so keep it. Required.
	Name  string
	Kafka Kafka
	// ErrorTopics are names or patterns. Default: those of the main cluster.
	ErrorTopics []string
	// Topics are names or patterns of topics that are on this cluster even if their failures are reported on another cluster.
	Topics []string
	// Registry is optional.
	Registry registry.Registry
}

// WithCluster adds a cluster, or adds to the one with this name. Its failures are taken in too, and resent there.
func WithCluster(cluster Cluster) Option {
	return merge(func(c *app.Config) {
		other := c.OtherCluster(cluster.Name)
		other.Kafka, other.Registry = cluster.Kafka, cluster.Registry
		other.ErrorTopics, other.Topics = cluster.ErrorTopics, cluster.Topics
	})
}

// WithClusterTopics is Cluster.Topics for the main cluster.
func WithClusterTopics(patterns ...string) Option {
	return merge(func(c *app.Config) { c.Topics = patterns })
}

// WithSchemaRegistry gives the main cluster a schema registry, for showing payloads and reading jEAP's reports.
func WithSchemaRegistry(schemas registry.Registry) Option {
	return set(func(c *app.Config) { c.Registry = schemas })
}

// Amazon takes the functions of the same names in package consumer/amazon, which links the AWS SDK.
type Amazon struct {
	NewGlue func(registry.GlueConfig) (registry.Registry, error)
	MSK     func(Kafka) (Kafka, error)
}

// WithAmazon lets the settings choose AWS Glue and MSK's IAM authentication.
func WithAmazon(amazon Amazon) Option {
	return merge(func(c *app.Config) { c.Amazon = app.Amazon(amazon) })
}

// WithSaramaConfig runs after Kafka.Configure on every cluster, also on those that FromEnv describes.
// The settings that the guarantees rest on are set afterwards.
func WithSaramaConfig(hook func(*sarama.Config)) Option {
	return set(func(c *app.Config) { c.SaramaHook = hook })
}

// WithErrorTopics names the topics that services report to; * stands for any characters,
// and new matches are picked up. Default: <system>-messageprocessing-failed.
func WithErrorTopics(topics ...string) Option {
	return merge(func(c *app.Config) { c.ErrorTopics = topics })
}

// WithDecoders names formats of your own. They are tried in order, before the bundled ones.
func WithDecoders(decoders ...failure.Decoder) Option {
	return merge(func(c *app.Config) { c.Decoders = decoders })
}

// WithSources states the origin or the service of an error topic's records, or names the headers that hold them.
// The first that matches counts.
func WithSources(sources ...failure.Source) Option {
	return merge(func(c *app.Config) { c.Sources = sources })
}

// WithStartTime skips the records from before t that were already on a topic when the service first read it.
// Default: all are read.
func WithStartTime(t time.Time) Option { return set(func(c *app.Config) { c.StartTime = t }) }

// WithBacklogUntil says which of the records that were already on a topic when the service first read it are backlog:
// those from before t. Backlog is stored, but gets no automatic resend and no task. Default: the service's first start.
func WithBacklogUntil(t time.Time) Option {
	return set(func(c *app.Config) { c.BacklogUntil = t })
}

// WithObserveOnly stores and shows errors, but sends no message, dead letter, task or ticket.
func WithObserveOnly() Option { return set(func(c *app.Config) { c.ObserveOnly = true }) }

// WithPollErrorStrategy decides what intake does when fetching from an error topic fails. What it
// skips is recorded first, and if it stops, Run returns the error. Default: pollerror.Retry, which skips nothing.
func WithPollErrorStrategy(strategy pollerror.Strategy) Option {
	return set(func(c *app.Config) { c.PollErrors = strategy })
}

// WithStallTime says how long a partition with unread records may stand still before it counts as stalled. Default: 2 minutes.
func WithStallTime(d time.Duration) Option { return set(func(c *app.Config) { c.StallTime = d }) }

// WithDeadLetterTopic names the topic for records that are not reports.
// Default: <system>-messageprocessing-deadletter.
func WithDeadLetterTopic(topic string) Option {
	return set(func(c *app.Config) { c.DeadLetterTopic = topic })
}

// WithAllowedTopics limits the topics to resend to and to read originals from;
// * stands for any characters. Default: all but the service's own topics and
// those that start with an underscore.
func WithAllowedTopics(patterns ...string) Option {
	return merge(func(c *app.Config) { c.AllowedTopics = patterns })
}

// WithDatabase says where the bundled Store keeps its data. Required, unless there is WithStore.
func WithDatabase(database Database) Option {
	return merge(func(c *app.Config) { c.Database = database })
}

// WithDatabaseDriver adds a scheme for the database's URL. PostgreSQL is built
// in; for SQLite, pass "sqlite" and sqlite.Open.
func WithDatabaseDriver(scheme string, open func(Database) (Store, error)) Option {
	return set(func(c *app.Config) { c.AddDriver(scheme, open) })
}

// WithStore replaces the Store. The caller closes it.
func WithStore(store Store) Option { return set(func(c *app.Config) { c.Store = store }) }

// WithoutMigration leaves the schema to Migrate, or to "ehs migrate". Default: Run migrates first.
func WithoutMigration() Option { return set(func(c *app.Config) { c.SkipMigration = true }) }

// WithLockProvider replaces the locks for jobs. Default: the Store's.
func WithLockProvider(locks LockProvider) Option {
	return set(func(c *app.Config) { c.Locks = locks })
}

// WithRetention says how long an error is kept once it is resolved. Default: 180 days.
func WithRetention(d time.Duration) Option { return set(func(c *app.Config) { c.Retention = d }) }

// WithResendingStrategy replaces the strategy. Default: resend.Backoff, with the EHS_RESEND_ settings.
func WithResendingStrategy(strategy ResendingStrategy) Option {
	return set(func(c *app.Config) { c.Strategy = strategy })
}

// WithServices says how some services' resends are sent and watched, and who owns them. The first that matches counts.
func WithServices(services ...resend.Service) Option {
	return merge(func(c *app.Config) { c.Services = services })
}

// WithDestination chooses the topic for an error's resend, unless the hook returns "".
// If it panics, nothing is sent and the error goes to an operator.
func WithDestination(hook func(errorstate.Error) string) Option {
	return set(func(c *app.Config) { c.Destination = hook })
}

// WithSettleTime says how long after its consumer group's commit no new failure may arrive
// for a resend to count as consumed. Default: 30 seconds.
func WithSettleTime(d time.Duration) Option {
	return set(func(c *app.Config) { c.SettleTime = cmp.Or(d, 1) })
}

// WithOverdueTime flags a resend that has waited this long for its outcome. Default: 15 minutes.
func WithOverdueTime(d time.Duration) Option {
	return set(func(c *app.Config) { c.OverdueTime = d })
}

// WithHoldLimit hands a problem to the operators once it has been on hold this long. Default: a day.
func WithHoldLimit(d time.Duration) Option { return set(func(c *app.Config) { c.HoldLimit = d }) }

// WithoutHolds sends every automatic resend when it is due, even while a problem's resends keep failing.
func WithoutHolds() Option { return set(func(c *app.Config) { c.NoHolds = true }) }

// WithClassifier overrules the reported temporality and EHS_CLASSIFY_RULES, unless the hook
// returns "". If it panics, the error goes to an operator. See resend.Classifier.
func WithClassifier(hook func(errorstate.Error) errorstate.Temporality) Option {
	return set(func(c *app.Config) { c.Classify = hook })
}

// WithFingerprint decides which errors of one service, message type and code
// are one problem. If the hook returns "" or panics, the default counts.
func WithFingerprint(hook func(errorstate.Error) string) Option {
	return set(func(c *app.Config) { c.Fingerprint = hook })
}

// Approval says what a second user must approve. Default: nothing.
type Approval struct {
	// Edit covers edits and repairs, and Erase covers erasing.
	Edit, Erase bool
	// Bulk covers any operation on more than BulkSize errors. Default: 100.
	Bulk     bool
	BulkSize int
}

// WithApproval turns these actions into proposals.
func WithApproval(approval Approval) Option {
	return merge(func(c *app.Config) {
		c.Approval.BulkSize = approval.BulkSize
		for what, needed := range map[string]bool{"edit": approval.Edit, "erase": approval.Erase, "bulk": approval.Bulk} {
			if needed {
				c.Approval.Of = append(c.Approval.Of, what)
			}
		}
	})
}

// GroupingRule puts a service's errors that meet all its conditions into one problem, whatever their codes and stack hashes.
type GroupingRule struct {
	// These are conditions as in resend.Classification. At least one must be given.
	Service, Topic, Code, Exception, Text string
	// Problem is the problem's title.
	Problem string
}

// WithGroupingRules sets the rules, of which the first that matches decides. WithFingerprint comes before them.
func WithGroupingRules(rules ...GroupingRule) Option {
	return set(func(c *app.Config) {
		c.GroupingRules = nil
		for _, rule := range rules {
			c.GroupingRules = append(c.GroupingRules, grouping.Rule(rule))
		}
	})
}

// WithTaskManager replaces the TaskManager. Default: tasks.Inbox.
func WithTaskManager(manager TaskManager) Option {
	return set(func(c *app.Config) { c.TaskManager = manager })
}

// WithTaskScope says whether a new task stands for a problem or for one error.
// Default: what the TaskManager states as a tasks.Scoper, else tasks.PerGroup.
func WithTaskScope(scope tasks.Scope) Option {
	return set(func(c *app.Config) { c.TaskScope = scope })
}

// WithTracker lets operators create a problem's ticket, as in Jira.
func WithTracker(tracker tasks.Tracker) Option {
	return set(func(c *app.Config) { c.Tracker = tracker })
}

// WithTaskHook changes an error's task, but not its ID, before it is created.
// If the hook panics, the task stays as it was.
func WithTaskHook(hook func(errorstate.Error, tasks.Task) tasks.Task) Option {
	return set(func(c *app.Config) { c.TaskHook = hook })
}

// Schedules says when the jobs run. Each is an interval such as "10s", or a
// cron expression with or without seconds.
type Schedules struct {
	// Resend sends what is due. Default: "1s".
	Resend string
	// Outcomes watches the consumers of resends, and reviews the holds. Default: "1s".
	Outcomes string
	// Tasks creates and closes tasks. Default: "1s".
	Tasks string
	// Operations carries out bulk actions. Default: "1s".
	Operations string
	// Housekeeping deletes expired errors. Default: "1h".
	Housekeeping string
	// Gauges samples the metrics. Default: "15s".
	Gauges string
}

// WithSchedules says when the jobs run.
func WithSchedules(schedules Schedules) Option {
	return merge(func(c *app.Config) { c.Schedules = app.Schedules(schedules) })
}

// HTTP says where the service is reached.
type HTTP struct {
	// Addr is the address to listen on. Default: "127.0.0.1:8080".
	Addr string
	// BasePath is the prefix of every route. Default: PublicURL's path.
	BasePath string
	// PublicURL is the address that operators use, for links. Default: Addr and BasePath.
	PublicURL string
	// ProbeAddr moves /healthz, /readyz and /metrics to an address of their own.
	ProbeAddr string
}

// WithHTTP says where the service is reached.
func WithHTTP(http HTTP) Option { return merge(func(c *app.Config) { c.HTTP = app.HTTP(http) }) }

// WithoutHTTPServer keeps Run from listening on HTTP.Addr, for a program that mounts
// Handler in its own server. Set HTTP.PublicURL with it, so that links lead there.
func WithoutHTTPServer() Option { return set(func(c *app.Config) { c.NoServer = true }) }

// WithOIDC signs operators in at an issuer. Their permissions come from jEAP's
// role strings and from WithAccessRules.
// One of WithOIDC, WithBasicAuth, WithAuthenticator and WithoutAuthentication is required.
func WithOIDC(oidc access.OIDC) Option {
	return merge(func(c *app.Config) { c.Auth, c.OIDC = "oidc", oidc })
}

// WithBasicAuth signs operators in by password. Without WithAccessRules, each may do everything.
func WithBasicAuth(basic access.Basic) Option {
	return merge(func(c *app.Config) { c.Auth, c.Basic = "basic", basic })
}

// WithAuthenticator leaves it to your code to say who an operator is and what they may do.
func WithAuthenticator(authenticator access.Authenticator) Option {
	return set(func(c *app.Config) { c.Auth, c.Authenticator = "custom", authenticator })
}

// WithoutAuthentication lets whoever can reach the service do everything, but see only what the redactor leaves.
func WithoutAuthentication() Option { return set(func(c *app.Config) { c.Auth = "none" }) }

// WithAccessRules gives permissions by the values of claims.
func WithAccessRules(rules ...access.Rule) Option {
	return merge(func(c *app.Config) { c.AccessRules = rules })
}

// WithScraper asks for a password at /metrics and /actuator/prometheus. Default: none.
func WithScraper(scraper access.Scraper) Option {
	return merge(func(c *app.Config) { c.Scraper = scraper })
}

// WithRedactor masks messages in tasks, and for operators without access.Unmask. Default: the EHS_REDACT_ settings.
func WithRedactor(redactor redact.Redactor) Option {
	return set(func(c *app.Config) { c.Redactor = redactor })
}

// WithLogURL links an error into the logs. {traceId} stands for its trace id.
func WithLogURL(template string) Option {
	return set(func(c *app.Config) { c.LogURL = template })
}

// WithTicketURL links a problem to its ticket. {ticket} stands for its number.
func WithTicketURL(template string) Option {
	return set(func(c *app.Config) { c.TicketURL = template })
}

// WithMemoryBudget bounds the bytes for work in progress: intake, sending, jobs and requests. Default: 96 MiB, which fits 512 MB.
func WithMemoryBudget(bytes int) Option {
	return set(func(c *app.Config) { c.MemoryBudget = bytes })
}

// WithSearchTime bounds one page of a search in texts, payloads or stack traces. Default: 5 seconds.
func WithSearchTime(d time.Duration) Option {
	return set(func(c *app.Config) { c.SearchTime = d })
}

// WithShutdownTimeout bounds the time to finish work once Run's context has ended. Default: 20 seconds.
func WithShutdownTimeout(d time.Duration) Option {
	return set(func(c *app.Config) { c.ShutdownTimeout = d })
}

// WithLogger replaces the logger, which never gets a payload or a secret. Default: JSON on standard error.
func WithLogger(logger *zap.Logger) Option {
	return set(func(c *app.Config) { c.Logger = logger })
}

// WithClock replaces the clock by which errors fall due and expire, for tests.
// Leases, locks and schedules keep to real time. Default: time.Now.
func WithClock(now func() time.Time) Option { return set(func(c *app.Config) { c.Now = now }) }
