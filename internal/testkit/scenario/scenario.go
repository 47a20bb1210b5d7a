// Package scenario holds the tests of the whole service. They run twice: on the
// in-process broker and SQLite, and in e2e on Apache Kafka and PostgreSQL.
package scenario

import (
	"database/sql"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/persistence"
)

// Environment is the servers that the scenarios run on.
type Environment struct {
	Brokers []string
	// Many is the number of errors in the scenarios of a replay, an outage and a shared task.
	Many int
	// Large chooses the sizes that take too long for CI, and interrupts the task job at every point instead of every fifth.
	Large bool
	// Database returns an empty database.
	Database func(t *testing.T) Database
}

// Database is a database that a scenario has to itself.
type Database struct {
	// Open returns another connection to it.
	Open func() (persistence.Store, error)
	// SQL reaches its tables without the Store.
	SQL *sql.DB
	// Stop makes it unreachable until start is called. That may stop the other scenarios' databases too.
	Stop func() (start func())
}

// Run runs every scenario. Those that stop the database come first, one at a time.
// Then it makes t parallel, so the others run beside the caller's other parallel tests.
func Run(t *testing.T, env Environment) {
	run := func(t *testing.T, parallel bool, scenarios ...func(*world)) {
		for _, scenario := range scenarios {
			name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
			t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
				if parallel {
					t.Parallel()
				}
				scenario(newWorld(t, env))
			})
		}
	}
	t.Run("alone", func(t *testing.T) { run(t, false, databaseOutageLosesNothing, resendThroughADatabaseOutageIsSentOnce) })
	t.Parallel()
	t.Run("together", func(t *testing.T) {
		run(t, true,
			resendIsByteExact, resendKeepsItsPartition, resendToAMissingPartitionGoesByItsKey, invalidTextIsStoredWithItsBatch,
			recordsNearTheSizeLimitAreKeptWhole, sameKeyThriceIsThreeErrors, servicesThatFailOneRecordRetrySeparately,

			escalatesAfterExactlyTheRetries, manyRetriesDoNotGrowTheRecord, attemptsAreLinkedWithoutAResendID,
			sameBytesAtANewOffsetAreANewMessage,
			sameIDAtANewOffsetIsANewMessage, reserialisedResendIsLinked, failureOnAnotherServicesResendIsTheNextAttempt,
			resendsForTwoFailingGroupsEnd, laterAttemptsKnowTheFirstFailure,
			refusedResendDoesNotFailItsBatch, missingTopicHoldsUpNoOther, forbiddenOriginIsNeverResent, racingSendersSendOnce,

			missingErrorTopicIsWaitedOut, refusingErrorTopicIsWaitedOut, missingErrorTopicHoldsUpNoOther, reportIsStoredOnce,
			junkGoesToTheDeadLetterTopic, rejectedRecordDoesNotFailItsBatch, referenceToAMissingRecordIsStoredIncomplete,
			similarErrorsFormOneProblem,

			onlyDamagedBatchesAreSkipped, cutConnectionSkipsNothing, strategiesThatDoNotSkipLoseNothing, intakeWaitsAtDamageAndSaysSo,
			openTransactionShowsAsAStall, intakeStoresTheLossBeforeItSkips, stopStrategyEndsTheServicesRun, removedRecordsShowAsALoss,
			recreatedErrorTopicLosesNothing, recreatedBusinessTopicIsReadFromItsStart, dismissalDoesNotApplyToARecreatedDeadLetterTopic,

			oneTopicMixesFormats, originalIsRestoredOrTheCopyKept, manyOriginalsAreRestored, backlogAtFirstStartIsNotResent,
			reportsAfterAPredecessorsCommitAreRetried,
			observeOnlySendsNothing, patternPicksUpNewTopics, resendGoesToTheClusterOfItsTopic, unavailableDecoderIsWaitedOut,
			waitingPartitionsHoldUpNoOther,
			jeapEventOutlastsARegistryOutage, reactivationUnwrapsJEAPEvents, reactivationGuessesNoOrigin, messageHeaderCannotSetTheReportID,
			sourceFillsInAMissingOrigin, namedHeadersAreStoredButNotResent, droppedHeadersAloneApplyToEveryFormat,
			anotherRecordAtTheOffsetIsNotResent, unreadableRecordIsStoredOnceItsSourceIsSet, topicOnTwoClustersKeepsTheClusterOfItsReport,

			waitingResendSaysWhyAndIsKept, lateFailureCorrectsTheOutcome, consumedWaitsForIntakeButNotForMarkers,
			replayHaltsAndResumes, replayHaltsForAConsumerThatCommitsFirst, replayWithUnknownOutcomesKeepsToItsRate,
			replayHoldsBackWhileItsConsumerIsDown,
			withoutHoldsEachRetryResendsAll, outageHoldsResendsUntilAProbeSucceeds, poisonMessageDoesNotKeepItsProblemOnHold,
			holdIsEndedOrEscalates, pausesStopAutomaticResends,
			preflightTellsWhatAResendWouldDo, staleRecordGoesToAnOperator, sharedTopicNeedsAnOptInOrARetryTopic,

			tasksFollowTheStates, taskServiceDownDelaysNothing, hooksThatPanicLoseNothing, openErrorsNeverExpire,
			housekeepingLeavesNoOrphans, everyInstanceServesTheGauges, shutdownInMidHandlerIsNoFailure,

			problemsTaskFollowsItsErrors, manyErrorsOfAProblemShareOneTask, taskManagersRetryAfterIsHonoured,
			tasksKeepTheScopeTheyBeganWith,
			problemsTaskSurvivesInterruptions, errorThatJoinsAClosingTaskGetsAnOpenOne, tenClicksCreateOneTicket,
			unansweredTicketRequestIsNotRepeatedAtOnce,

			bulkClickAndSchedulerSendOnce, deletedTopicFailsOnlyItsItemOfABulkResend, operationIgnoresErrorsThatCameLater,
			keysAreResentInOffsetOrder,
			operationsPauseResumeAndCancel, operationsOutliveTheirInstance,

			actionOnAResolvedErrorIsRefused, backgroundChangeIsNoConflict, everyDigitSurvivesAnEdit, closedProblemRegresses,
			errorIsReopenedOnce,
			erasureLeavesNoTrace, erasureReachesAnAttemptAfterItsDraft, deadLettersAreReactivatedOrDismissed,

			filtersFindTheirErrors, sortedPagesKeepTiesInOrder, searchThatIsCutShortGoesOn, maskedValueCannotBeFound,
		)
		run(t, true, slices.Concat(identityScenarios, safeResendScenarios, erasureScenarios, progressScenarios, exactBytesScenarios,
			maskingScenarios, mergeScenarios, repairScenarios, ruleScenarios, ownerScenarios)...)
	})
}
